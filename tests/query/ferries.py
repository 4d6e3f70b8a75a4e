"""An invented ferry line: a port in two roles, a composite key, a key to its own table, and gaps."""

SCRIPT = """
CREATE TABLE port (id INTEGER PRIMARY KEY, name VARCHAR(40), depth INTEGER);
CREATE TABLE sailor (
    id INTEGER PRIMARY KEY, name VARCHAR(40), captain_id INTEGER,
    FOREIGN KEY (captain_id) REFERENCES sailor (id)
);
CREATE TABLE berth (
    pier INTEGER, spot INTEGER, name VARCHAR(40), width INTEGER, PRIMARY KEY (pier, spot)
);
CREATE TABLE crossing (
    id INTEGER PRIMARY KEY, origin_id INTEGER, destination_id INTEGER, pier INTEGER, spot INTEGER,
    weather VARCHAR(40), revenue INTEGER, cost INTEGER, sailed_on DATE,
    FOREIGN KEY (origin_id) REFERENCES port (id), FOREIGN KEY (destination_id) REFERENCES port (id),
    FOREIGN KEY (pier, spot) REFERENCES berth (pier, spot)
);
CREATE TABLE offer (id INTEGER PRIMARY KEY, name VARCHAR(40), price VARCHAR(40));
CREATE TABLE route (name VARCHAR(40), length INTEGER, season VARCHAR(40));
INSERT INTO port VALUES (1, 'Aldmouth', 12), (2, 'Brisa', 7), (3, 'Corvik', NULL), (4, 'Dunhaven', 9);
INSERT INTO sailor VALUES (1, 'Ada Kerr', NULL);
INSERT INTO sailor VALUES (2, 'Bo Lind', 1), (3, 'Cy Moss', 1);
INSERT INTO sailor VALUES (4, 'Di Noor', 2);
INSERT INTO berth VALUES (1, 11, 'Gull', 30), (11, 1, 'Heron', 45), (1, 1, 'Ibis', 20), (11, 11, 'Jay', 25);
INSERT INTO crossing VALUES
    (1, 1, 2, 1, 11, 'calm', 100, 40, '2023-03-01'), (2, 1, 2, 1, 11, 'rough', 150, 50, '2023-04-02'),
    (3, 1, 3, 1, 11, NULL, 50, 20, '2024-03-03'), (4, 2, 1, 11, 1, NULL, 300, 90, '2024-03-04'),
    (5, 3, 2, 11, 1, NULL, 250, 80, '2024-04-05'), (6, 3, 4, 1, 1, 'calm', 150, 20, NULL),
    (7, 2, NULL, NULL, NULL, NULL, 200, 100, '2024-05-07');
INSERT INTO offer VALUES
    (1, '50% off', '9'), (2, '500 miles', '10'), (3, 'a_b deal', '120'), (4, 'axb deal', '35'),
    (5, 'Go now!', 'n/a'), (6, 'Winter pass', '64');
INSERT INTO route VALUES
    ('North Run', 90, 'spring'), ('North Run', 90, 'summer'), ('North Run', 90, 'autumn'),
    ('Isle Hop', 15, 'summer'), ('Isle Hop', 15, 'winter'),
    ('Long Reach', 60, 'spring'), ('Long Reach', 60, 'winter');
"""
