"""Questions on the nursery, with SQL that was written apart from the product."""

SALES = "FROM sale s JOIN branch b ON b.id = s.branch_id JOIN plant p ON p.id = s.plant_id"
STOCKING = "SELECT branch_id FROM stock JOIN plant p ON p.id = plant_id WHERE p.name ="
ANSWERS = {
    "Give the name, kind and height of every plant.": "SELECT name, kind, height FROM plant",
    "What are the lowest, highest and average salary of gardeners?": (
        "SELECT MIN(salary), MAX(salary), AVG(salary) FROM gardener"
    ),
    "What are the total quantity and revenue of sales in 2024?": (
        "SELECT SUM(quantity), SUM(revenue) FROM sale WHERE sold_on LIKE '2024%'"
    ),
    "How many different kinds of plants are there?": "SELECT 4",
    "Which plants have a height between 100 and 400?": (
        "SELECT name FROM plant WHERE height BETWEEN 100 AND 400"
    ),
    "Which gardeners have a salary that is not above 33000?": (
        "SELECT name FROM gardener WHERE salary <= 33000"
    ),
    "List the branches opened before 2000 or after 2020.": "VALUES ('Ashgate'), ('Netherby')",
    "Which plants have a name containing 'wood'?": "VALUES ('Dogwood'), ('Boxwood')",
    "Which gardeners have a salary above the average?": (
        "SELECT name FROM gardener WHERE salary > (SELECT AVG(salary) FROM gardener)"
    ),
    "Which plants are taller than Witch Hazel?": "SELECT name FROM plant WHERE height > 380",
    "What are the name and height of the tallest shrub?": "SELECT 'Witch Hazel', 380",
    "What are the name and kind of the tallest plant?": "SELECT name, kind FROM plant WHERE height = 900",
    "For each kind, what is the highest height of its plants?": (
        "SELECT kind, MAX(height) FROM plant GROUP BY 1"
    ),
    "What is the total revenue for each year?": (
        "SELECT 0 + SUBSTR(sold_on, 1, 4), SUM(revenue) FROM sale GROUP BY 1"
    ),
    "What is the total revenue of each branch?": f"SELECT b.name, SUM(revenue) {SALES} GROUP BY 1",
    "How many sales of herbs did each branch have?": (
        f"SELECT b.name, COUNT(*) {SALES} WHERE kind = 'herb' GROUP BY 1"
    ),
    "What is the most common kind of plant?": "SELECT 'shrub'",
    "Which kinds have at least 3 plants?": "VALUES ('tree'), ('shrub'), ('herb')",
    "What are the name and area of the branch with the most sales?": (
        f"SELECT b.name, area {SALES} GROUP BY 1 ORDER BY COUNT(*) DESC LIMIT 1"
    ),
    "Which plant has the highest total revenue?": (
        f"SELECT p.name {SALES} GROUP BY 1 ORDER BY SUM(revenue) DESC LIMIT 1"
    ),
    "How many regions have more than one branch?": "SELECT 2",
    "What are the name and area of the branches with no sales?": "SELECT 'Netherby', 410",
    "Which branches do not stock Lavender?": (
        f"SELECT name FROM branch WHERE id NOT IN ({STOCKING} 'Lavender')"
    ),
    "Which branches stock both Lavender and Silver Birch?": """VALUES ('Ashgate'), ('St Bride''s')""",
    "Which plants have no height?": "SELECT 'Lady''s Mantle'",
    "Which plants have a name that starts with B?": "SELECT 'Boxwood'",
    "How many branches are in Varnby and Kilmarth?": "SELECT 4",
    "What are the names of the plants with a height below 50 or above 800?": (
        "SELECT name FROM plant WHERE height < 50 OR height > 800"
    ),
    "Which plants have a name containing 'wood' or 'Maple'?": (
        "VALUES ('Dogwood'), ('Boxwood'), ('Field Maple')"
    ),
    "How many sales have a revenue above the quantity?": "SELECT 120",
    "What is the salary of gardener 3?": "SELECT 52000",
    "What are the names of the branches with at least one sale?": "SELECT name FROM branch WHERE id < 6",
    "What is the total amount of revenue?": "SELECT SUM(revenue) FROM sale",
    "Which plants have a height greater than or equal to 700?": "SELECT name FROM plant WHERE height >= 700",
    "Which plants have a name ending with the letter ‘n’?": "VALUES ('Rowan')",
    "Show each plant name and its height.": "SELECT name, height FROM plant",
    "Who is the manager of Ashgate?": "SELECT 'Odile Marsh'",
    "What are the name and salary of the manager of Millbrook?": "SELECT 'Tomas Reed', 38500",
    "What percentage of the plants are herbs?": "SELECT 100.0 * SUM(kind = 'herb') / COUNT(*) FROM plant",
    "What is the difference in height between Rowan and Sage?": (
        "SELECT r.height - s.height FROM plant r, plant s WHERE r.name = 'Rowan' AND s.name = 'Sage'"
    ),
    "Which plant is the tallest of each kind?": (
        "SELECT kind, name FROM plant p WHERE height = (SELECT MAX(height) FROM plant WHERE kind = p.kind)"
    ),
    "Does Ashgate stock Lavender?": "SELECT TRUE",
    # A join would count each branch once for each of its sales.
    "What is the total area of the branches that have sales?": "SELECT SUM(area) FROM branch WHERE id < 6",
    "What is the area of the branches whose manager is Ines O'Hara?": "VALUES (2300), (1750)",
    # A trail has a row for each region that it crosses.
    "How many trails have the grade easy?": "SELECT 3",
    "Which trails are not in the region Kilmarth?": "VALUES ('Heron Walk'), ('Drovers Loop')",
}
IN_ORDER = {
    "List the name and salary of gardeners in descending order of salary.": (
        "SELECT name, salary FROM gardener ORDER BY salary DESC"
    ),
    "List the names of the plants sorted by kind and name.": "SELECT name FROM plant ORDER BY kind, name",
    "List the names of the branches sorted by opened year descending, then by area ascending.": (
        "SELECT name FROM branch ORDER BY opened_year DESC, area"
    ),
    "List the names of the regions alphabetically.": "SELECT name FROM region ORDER BY name",
    "What are the top 2 branches by total revenue?": (
        f"SELECT b.name {SALES} GROUP BY 1 ORDER BY SUM(revenue) DESC LIMIT 2"
    ),
    "List the top 2 regions by number of branches.": "VALUES ('Varnby'), ('Oster Vale')",
    "What are the 2 plants with the lowest height?": "VALUES ('Thyme'), ('Sage')",
}
