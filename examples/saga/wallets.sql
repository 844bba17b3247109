-- For MySQL or MariaDB.
CREATE TABLE wallets (customer INT PRIMARY KEY, balance DECIMAL(10, 2) NOT NULL) ENGINE = InnoDB;
INSERT INTO wallets VALUES (1, 500.00), (2, 500.00);
