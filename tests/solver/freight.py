"""A small database with two roles for one table, a table that refers to itself, and a missing key."""

FREIGHT = """
CREATE TABLE depot (id INTEGER PRIMARY KEY, name VARCHAR(20), bays INTEGER);
CREATE TABLE driver (
    id INTEGER PRIMARY KEY, name VARCHAR(20), wage INTEGER, mentor_id INTEGER REFERENCES driver (id)
);
CREATE TABLE trip (
    id INTEGER PRIMARY KEY, from_depot INTEGER REFERENCES depot (id), to_depot INTEGER REFERENCES depot (id),
    driver_id INTEGER REFERENCES driver (id), distance INTEGER
);
CREATE TABLE parcel (id INTEGER PRIMARY KEY, trip_id INTEGER REFERENCES trip (id), weight INTEGER);
INSERT INTO depot VALUES (1, 'Quay', 14), (2, 'Mill', 26), (3, 'Heath', 37);
INSERT INTO driver VALUES (1, 'Ines', 30, NULL);
INSERT INTO driver VALUES (2, 'Omar', 20, 1), (3, 'Petra', 25, 1);
INSERT INTO trip VALUES (1, 1, 2, 1, 10), (2, 1, 3, 1, 20), (3, 2, 3, 2, 40), (4, 2, 1, NULL, 80);
INSERT INTO parcel VALUES (1, 1, 1), (2, 1, 2), (3, 2, 4), (4, 3, 8);
"""
