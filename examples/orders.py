"""A small shop's nightly job: import a CSV file of orders into SQLite, then report on them.

It works in a temporary folder, which it removes. Usage: orders.py [ORDERS]
"""

import csv
import random
import sqlite3
import sys
import tempfile
from contextlib import closing
from itertools import islice
from pathlib import Path

REGIONS = ("north", "south", "east", "west")
CUSTOMERS = 5_000
ORDERS_PER_TRANSACTION = 2_000


def export_orders(path: Path, count: int) -> None:
    chance = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        for order in range(count):
            customer = chance.randrange(CUSTOMERS)
            region = REGIONS[customer % len(REGIONS)]
            cents = round(chance.lognormvariate(8, 1))
            writer.writerow((order, customer, region, cents, chance.randbytes(24).hex()))


def import_orders(database: sqlite3.Connection, path: Path) -> None:
    database.executescript("""
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = NORMAL;
        CREATE TABLE orders (
            id INTEGER PRIMARY KEY, customer INTEGER, region TEXT, cents INTEGER, receipt TEXT
        );
        CREATE INDEX by_customer ON orders (customer);
    """)
    with path.open(newline="") as file:
        rows = csv.reader(file)
        while batch := list(islice(rows, ORDERS_PER_TRANSACTION)):
            with database:
                database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", batch)


def report(database: sqlite3.Connection) -> None:
    def spent(customer: int) -> float:
        query = "SELECT total(cents) FROM orders WHERE customer = ?"
        return database.execute(query, (customer,)).fetchone()[0] / 100

    orders, cents = database.execute("SELECT count(*), total(cents) FROM orders").fetchone()
    best = max(range(CUSTOMERS), key=spent)
    print(f"{orders:,} orders worth {cents / 100:,.2f}; customer {best} spent {spent(best):,.2f}")


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    with tempfile.TemporaryDirectory(prefix="orders-") as folder:
        orders = Path(folder, "orders.csv")
        export_orders(orders, count)
        with closing(sqlite3.connect(Path(folder, "shop.db"))) as database:
            import_orders(database, orders)
            report(database)


if __name__ == "__main__":
    main()
