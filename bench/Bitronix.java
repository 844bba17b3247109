// bench/Bitronix.java: transfers through Bitronix, for outsider() in bench/runner.hpp.
//
//   java Bitronix.java LOG_FOLDER databases|do-nothing
import bitronix.tm.TransactionManagerServices;
import bitronix.tm.resource.ehcache.EhCacheXAResourceProducer;
import bitronix.tm.resource.jdbc.PoolingDataSource;
import java.net.URI;
import java.sql.Connection;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Scanner;
import java.util.StringJoiner;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ThreadLocalRandom;
import javax.transaction.TransactionManager;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

public class Bitronix {
  static final int POOL_SIZE = 32;

  interface Transfer {
    void make(int row) throws Exception;
  }

  public static void main(String[] arguments) throws Exception {
    TransactionManagerServices.getConfiguration()
        .setServerId("bench-" + ProcessHandle.current().pid())
        .setLogPart1Filename(arguments[0] + "/1.tlog")
        .setLogPart2Filename(arguments[0] + "/2.tlog");
    Transfer transfer = arguments[1].equals("databases") ? onDatabases() : onNothing();
    ExecutorService threads = Executors.newCachedThreadPool();
    for (Scanner loads = new Scanner(System.in); loads.hasNextInt(); ) {
      int clients = loads.nextInt();
      int rows = loads.nextInt();
      long start = System.nanoTime() + loads.nextLong() * 1_000_000;
      long end = start + loads.nextLong() * 1_000_000;
      Callable<List<Long>> client = () -> repeat(transfer, rows, start, end);
      StringJoiner line = new StringJoiner(" ");
      for (Future<List<Long>> commits : threads.invokeAll(Collections.nCopies(clients, client))) {
        for (long nanoseconds : commits.get()) line.add(Double.toString(nanoseconds / 1e6));
      }
      System.out.println(line);
    }
  }

  static List<Long> repeat(Transfer transfer, int rows, long start, long end) throws Exception {
    TransactionManager manager = TransactionManagerServices.getTransactionManager();
    List<Long> commits = new ArrayList<>();
    while (true) {
      manager.begin();
      transfer.make(1 + ThreadLocalRandom.current().nextInt(rows));
      long asked = System.nanoTime();
      manager.commit();
      long now = System.nanoTime();
      if (now >= end) return commits;
      if (now >= start) commits.add(now - asked);
    }
  }

  static Transfer onDatabases() {
    PoolingDataSource orders = pool("ORDERS_URL", "postgresql", "org.postgresql.xa.PGXADataSource");
    PoolingDataSource stock = pool("STOCK_URL", "mariadb", "org.mariadb.jdbc.MariaDbDataSource");
    return row -> {
      update(orders, "UPDATE accounts SET balance = balance - 1 WHERE id = " + row);
      update(stock, "UPDATE accounts SET balance = balance + 1 WHERE id = " + row);
    };
  }

  static PoolingDataSource pool(String variable, String driver, String className) {
    URI url = URI.create(System.getenv(variable));
    String[] login = url.getUserInfo().split(":");
    PoolingDataSource pool = new PoolingDataSource();
    pool.setUniqueName(driver);
    pool.setClassName(className);
    pool.setMinPoolSize(POOL_SIZE);
    pool.setMaxPoolSize(POOL_SIZE);
    String format = "jdbc:%s://%s:%d%s?allowPublicKeyRetrieval=true&preferQueryMode=simple";
    pool.getDriverProperties()
        .setProperty("url", format.formatted(driver, url.getHost(), url.getPort(), url.getPath()));
    pool.getDriverProperties().setProperty("user", login[0]);
    pool.getDriverProperties().setProperty("password", login[1]);
    pool.init();
    return pool;
  }

  static void update(PoolingDataSource pool, String sql) throws Exception {
    try (Connection connection = pool.getConnection();
        Statement statement = connection.createStatement()) {
      statement.executeUpdate(sql);
    }
  }

  // That producer is Bitronix's way to enlist a bare XAResource, with no pool around it.
  static Transfer onNothing() {
    List<XAResource> resources = List.of(new Nothing(), new Nothing());
    EhCacheXAResourceProducer.registerXAResource("orders", resources.get(0));
    EhCacheXAResourceProducer.registerXAResource("stock", resources.get(1));
    TransactionManager manager = TransactionManagerServices.getTransactionManager();
    return row -> {
      for (XAResource resource : resources) manager.getTransaction().enlistResource(resource);
    };
  }

  static class Nothing implements XAResource {
    public void start(Xid xid, int flags) {}
    public void end(Xid xid, int flags) {}
    public int prepare(Xid xid) { return XA_OK; }
    public void commit(Xid xid, boolean onePhase) {}
    public void rollback(Xid xid) {}
    public void forget(Xid xid) {}
    public Xid[] recover(int flags) { return new Xid[0]; }
    public boolean isSameRM(XAResource other) { return other == this; }
    public int getTransactionTimeout() { return 0; }
    public boolean setTransactionTimeout(int seconds) { return false; }
  }
}
