// Loads, indexes, queries and rewrites a database in memory, printing every result.
#include "common.h"
#include "sqlite3.h"

static const char *const statements[] = {
    "CREATE INDEX by_customer ON sale(customer, day); CREATE INDEX by_note ON sale(note COLLATE NOCASE)",
    "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 499) "
    "INSERT INTO customer SELECT i, printf('%c%05x', char(65 + i % 26), i * 7919), i % 13 FROM n",
    "SELECT count(*), sum(units), avg(price), min(note), max(note), total(units * price) FROM sale",
    "SELECT region, count(*), round(sum(units * price), 2) FROM sale JOIN customer c ON c.id = customer "
    "GROUP BY region HAVING count(*) > 10 ORDER BY 3 DESC",
    "SELECT id, note FROM sale ORDER BY price DESC, note LIMIT 5 OFFSET 3000",
    "SELECT count(DISTINCT substr(note, 1, 3)), sum(note LIKE '%a_c%'), sum(note GLOB '*[0-3]f*') FROM sale",
    "SELECT name, (SELECT max(price) FROM sale WHERE customer = c.id) AS top FROM customer c ORDER BY top, 1 LIMIT 4",
    "SELECT sum(place * units), max(moving) FROM (SELECT units, rank() OVER (PARTITION BY customer ORDER BY price) "
    "AS place, avg(price) OVER (ORDER BY id ROWS 5 PRECEDING) AS moving FROM sale WHERE id < 3000)",
    "SELECT strftime('%Y-%m', '2020-01-01', day || ' days') AS month, count(*) FROM sale WHERE id % 4 = 0 GROUP BY 1",
    "SELECT sum(value ->> 'u'), max(value ->> 'n') FROM json_each((SELECT "
    "json_group_array(json_object('u', units, 'n', note, 'p', price)) FROM sale WHERE id < 1500))",
    "CREATE TRIGGER audit AFTER UPDATE ON sale BEGIN INSERT INTO log VALUES (new.customer, 1) "
    "ON CONFLICT DO UPDATE SET changes = changes + 1; END",
    "UPDATE sale SET price = price * 1.07, note = upper(replace(note, 'a', 'xyz')) WHERE units % 5 = 0",
    "BEGIN; DELETE FROM sale WHERE day % 3 = 0; SELECT count(*) FROM sale; ROLLBACK",
    "SELECT count(*) FROM (SELECT customer FROM sale WHERE units > 47 EXCEPT SELECT id FROM log WHERE changes > 4)",
    "SELECT -9223372036854775807 - 1, 7 / -2, -7 % 3, 1 << 62, 1e308 * 10, CAST(-2.9 AS INT), hex(-0.125), 0.1 + 0.2",
    "INSERT INTO customer VALUES (1, 'twice', 0)",
    "SELECT missing FROM sale",
    "ALTER TABLE sale RENAME COLUMN note TO remark; ANALYZE; VACUUM; PRAGMA integrity_check",
};

static int print_row(void *, int columns, char **values, char **) {
  for (int i = 0; i < columns; i++) printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < columns ? '|' : '\n');
  return 0;
}

static void execute(sqlite3 *db, const char *sql) {
  if (sqlite3_exec(db, sql, print_row, NULL, NULL)) printf("error: %s\n", sqlite3_errmsg(db));
}

int main(void) {
  sqlite3 *db;
  sqlite3_stmt *insert;
  CHECK(sqlite3_open(":memory:", &db) == SQLITE_OK);
  execute(db, "PRAGMA temp_store = MEMORY; BEGIN; CREATE TABLE log(id PRIMARY KEY, changes) WITHOUT ROWID;"
              "CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT UNIQUE, region INT);"
              "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INT, day INT, units INT, price REAL, note TEXT)");
  CHECK(sqlite3_prepare_v2(db, "INSERT INTO sale VALUES (NULL, ?, ?, ?, ?, ?)", -1, &insert, NULL) == SQLITE_OK);
  for (int row = 0; row < 8000; row++) {
    sqlite3_bind_int(insert, 1, next_random() % 500);
    sqlite3_bind_int(insert, 2, next_random() % 365);
    sqlite3_bind_int(insert, 3, next_random() % 50);
    sqlite3_bind_double(insert, 4, next_random() % 100000 / 100.0);
    sqlite3_bind_text(insert, 5, sqlite3_mprintf("%x item %d", next_random(), row), -1, sqlite3_free);
    CHECK(sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK);
  }
  sqlite3_finalize(insert);
  execute(db, "COMMIT");
  for (size_t i = 0; i < COUNT(statements); i++) execute(db, statements[i]);
  CHECK(sqlite3_close(db) == SQLITE_OK);
}
