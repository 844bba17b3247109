// Pays from PostgreSQL to PostgreSQL.
#include "transfer.hpp"

int main(int argc, char** argv) { return transfer<PostgresDatabase>({argv + 1, argv + argc}); }
