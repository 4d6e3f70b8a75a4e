"""What does Evolve cost a PostgreSQL server whose fact table has two million rows?

It starts a server, explores with no model, and asks questions, each in a new process. Every figure is the
server's own: scans and pages from its statistics, and queries from its log.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
from sqlalchemy.engine import make_url

from evolve.answers import same_rows
from experiments.common import save
from tests.postgres import running_postgres

SCHEMA = """
    CREATE TABLE store AS SELECT n AS id, 'Store ' || chr(65 + n) AS name,
      (ARRAY['Leeds', 'York', 'Bath', 'Derby'])[1 + n % 4] AS city, 100 + 17 * n AS area
      FROM generate_series(1, 25) n;
    CREATE TABLE product AS SELECT n AS id, 'Product ' || n AS name,
      (ARRAY['Tools', 'Toys', 'Food', 'Books', 'Garden'])[1 + n % 5] AS category, 1.5 + n % 90 AS price
      FROM generate_series(1, 500) n;
    CREATE TABLE customer AS SELECT n AS id,
      initcap(translate(to_hex(n + 70000), '0123456789', 'ouimnrstlk')) || ' McKay' AS name,
      (ARRAY['Retail', 'Trade', 'Staff'])[1 + n % 3] AS segment FROM generate_series(1, 80000) n;
    SELECT setseed(0);
    CREATE TABLE sale AS SELECT n AS id, 1 + floor(random() * 79000)::int AS customer_id,
      1 + floor(random() * 490)::int AS product_id, 1 + floor(random() * 25)::int AS store_id,
      DATE '2022-01-01' + (n::bigint * 1095 / {rows})::int AS sold_on,
      1 + floor(random() * 9)::int AS quantity,
      CASE WHEN n % 700001 > 0 THEN round(random() * 50000) / 100 END AS amount,
      CASE WHEN n % 400003 = 0 THEN 'ONLINE' WHEN random() < 0.4 THEN 'Online' ELSE 'Counter' END AS channel,
      (ARRAY['Cash', 'Card', 'Voucher'])[1 + floor(random() * 3)::int] AS payment
      FROM generate_series(1, {rows}) n;
    ALTER TABLE store ADD PRIMARY KEY (id); ALTER TABLE product ADD PRIMARY KEY (id);
    ALTER TABLE customer ADD PRIMARY KEY (id);
    ALTER TABLE sale ADD PRIMARY KEY (id), ADD FOREIGN KEY (customer_id) REFERENCES customer NOT VALID,
      ADD FOREIGN KEY (product_id) REFERENCES product NOT VALID,
      ADD FOREIGN KEY (store_id) REFERENCES store NOT VALID;
    CREATE ROLE reader LOGIN PASSWORD 'reader' IN ROLE pg_read_all_data;
    ALTER ROLE reader SET log_statement = 'all';
    ANALYZE
"""
QUESTIONS = {
    "Which store has the largest area?": "SELECT name FROM store ORDER BY area DESC LIMIT 1",
    "What is the average price of the products in the category Toys?": (
        "SELECT AVG(price)::float FROM product WHERE category = 'Toys'"
    ),
    # This name is past the first 50,000.
    "What is the segment of ufade mckay?": "SELECT segment FROM customer WHERE name = 'Ufade McKay'",
    "How many sales have the channel Online?": "SELECT COUNT(*) FROM sale WHERE lower(channel) = 'online'",
    "How many customers have no sales?": (
        "SELECT COUNT(*) FROM customer c WHERE NOT EXISTS (SELECT FROM sale WHERE customer_id = c.id)"
    ),
}
# Its own catalog reads count too. What only sets up a transaction or fetches from a cursor does not.
_QUERY = re.compile(r"LOG:  (?:statement|execute [^:]*): \s*(?:SELECT|WITH|DECLARE)\b")
# The statistics do not count this as a scan, though it reads every page.
_SAMPLING_SCAN = re.compile(r"FROM sale TABLESAMPLE BERNOULLI")
_WORK = """SELECT seq_scan, (heap_blks_read + heap_blks_hit) / (pg_relation_size(relid) / 8192.0)::float,
    (SELECT active_time / 1000 FROM pg_stat_database WHERE datname = current_database())
    FROM pg_stat_user_tables JOIN pg_statio_user_tables USING (relid) WHERE relid = 'sale'::regclass"""


@contextmanager
def measured(owner: "psycopg.Connection[Any]") -> Iterator[dict[str, Any]]:
    log = Path(owner.execute("SHOW data_directory").fetchall()[0][0]).parent / "log"

    def work() -> list[float]:
        """A session reports its work when it ends."""
        while owner.execute("SELECT FROM pg_stat_activity WHERE usename = 'reader'").fetchall():
            time.sleep(0.1)
        owner.execute("SELECT pg_stat_force_next_flush()")
        (scans, pages, seconds), said = owner.execute(_WORK).fetchall()[0], log.read_text()
        return [scans + len(_SAMPLING_SCAN.findall(said)), pages, seconds, len(_QUERY.findall(said))]

    before, figures = work(), dict[str, Any]()
    yield figures
    scans, read, seconds, queries = (now - then for now, then in zip(work(), before, strict=True))
    figures |= {"queries": queries, "scans": scans, "reads_of_each_page": round(read, 1)}
    figures["server_seconds"] = round(seconds, 1)
    print(figures, flush=True)


def run(folder: str, *arguments: str) -> Any:
    environment = os.environ | {"EVOLVE_CACHE": f"{folder}/cache", "EVOLVE_DATABASE_PASSWORD": "reader"}
    command = [sys.executable, "-m", "evolve", *arguments, "--store", f"{folder}/evolve.db", "--json"]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    rows = parser.parse_args().rows
    with (
        running_postgres() as url,
        psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as owner,
        tempfile.TemporaryDirectory() as folder,
    ):
        owner.execute(SCHEMA.format(rows=rows).encode())
        result: dict[str, Any] = {"rows": rows, "postgres": owner.info.server_version, "asks": []}
        with measured(owner) as result["explore"]:
            status = run(
                folder,
                "explore",
                f"postgresql://reader@127.0.0.1:{make_url(url).port}/postgres",
                "--model",
                "none",
            )
            result["explore"]["tools"] = status["tools"]
        first, *_, last = QUESTIONS
        for question, after_writes in [*((each, False) for each in QUESTIONS), (first, True), (last, True)]:
            if after_writes:
                owner.execute(
                    "INSERT INTO sale (id, customer_id) SELECT MAX(id) + 1, 79001 + MAX(id) % 999 FROM sale"
                )
            expected = [list(row) for row in owner.execute(QUESTIONS[question].encode())]
            with measured(owner) as figures:
                answer = run(folder, "ask", question)
                figures |= {"question": question, "after_writes": after_writes, "status": answer["status"]}
                figures["right"] = same_rows(answer["rows"], expected)
            result["asks"].append(figures)
    save("large_database", result)


if __name__ == "__main__":
    main()
