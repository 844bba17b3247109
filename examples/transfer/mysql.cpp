// Pays from PostgreSQL to MySQL or MariaDB, through the C API.
#include "mysql_database.hpp"
#include "transfer.hpp"

int main(int argc, char** argv) { return transfer<MysqlDatabase>({argv + 1, argv + argc}); }
