"""A small shop's own schema and rows, as an application would have them before it met Onefold."""

from pathlib import Path

from onefold.db import Queries

CUSTOMERS = """
    CREATE TABLE customers (
        id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        first_name    text NOT NULL,
        last_name     text NOT NULL,
        email         text NOT NULL,
        phone         text,
        company       text,
        job_title     text,
        city          text,
        birth_date    date,
        password_hash text NOT NULL DEFAULT md5(random()::text)
    )
"""
COPY_CUSTOMERS = """COPY customers (first_name, last_name, email, phone, company, job_title, city, birth_date)
                    FROM STDIN (FORMAT csv, HEADER)"""
ORDERS_AND_WISHES = """
    CREATE TABLE orders (
        id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        customer_id bigint NOT NULL REFERENCES customers ON DELETE CASCADE,
        total       numeric(10, 2) NOT NULL
    );
    CREATE INDEX ON orders (customer_id);
    INSERT INTO orders (customer_id, total)
    SELECT id, 9.95 * n + id FROM customers, generate_series(1, 2 + mod(id, 3)) n;

    CREATE TABLE products (id integer PRIMARY KEY, name text NOT NULL);
    INSERT INTO products VALUES (1, 'Teapot'), (2, 'Kettle');

    -- Duplicates wish for the same product, so moving every row would break this key.
    CREATE TABLE wishes (
        customer_id bigint REFERENCES customers,
        product_id  integer REFERENCES products,
        PRIMARY KEY (customer_id, product_id)
    );
    INSERT INTO wishes
    SELECT c.id, p.id FROM customers c, products p WHERE p.id = 1 OR c.id > 12
"""


def create(db: Queries, people: Path) -> None:
    db.connection.execute(CUSTOMERS)
    with db.connection.cursor().copy(COPY_CUSTOMERS) as copy:
        copy.write(people.read_bytes())
    db.connection.execute(ORDERS_AND_WISHES)
