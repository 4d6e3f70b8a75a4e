"""Writes a built-in probe as SQL."""

from evolve.grammar.entities import Entity
from evolve.grammar.query import CHANGES, RANKING, Condition, Link, Query
from evolve.linking.words import spoken
from evolve.sources.dialects import as_number, as_text, joined, period_of, quote
from evolve.sources.domains import column_parameter
from evolve.tools.programs import identifier
from toolstore import Parameter

COMPARISONS = {"equals": "=", "differs": "<>", "above": ">", "below": "<", "at_least": ">=", "at_most": "<="}


class SqlWriter:
    """After `write`, `parameters` holds the query's parameters, and `slots` those of each condition."""

    def __init__(self, entities: dict[str, Entity], dialect: str) -> None:
        self._entities = entities
        self._dialect = dialect
        self._joined = ""
        self.parameters: list[Parameter] = []
        self.slots: dict[tuple[str, Condition | None], list[str]] = {}

    def write(self, query: Query) -> str:
        entity = self._entities[query.table]
        if query.head.endswith("_by") or query.head in ("mode", "leader", "having"):
            return self._grouped(query, entity)
        if query.head in (*CHANGES, "records"):
            return self._over_time(query, entity)
        table, test = self._name(query.table), self._test(entity, query.conditions)
        rows = f"FROM {table}{_where(test)}"
        names = ", ".join(map(self._name, entity.identity))
        value = self._value(entity, query.columns[0]) if query.columns else ""
        distinct = "DISTINCT " if entity.repeats else ""
        match query.head:
            case "list":
                return f"SELECT {distinct}{names} {rows}"
            case "show":
                kinds = all(entity.table.column(column).role == "category" for column in query.columns)
                shown = ", ".join(map(self._name, query.columns))
                return f"SELECT {'DISTINCT ' if kinds else distinct}{shown} {rows}"
            case "count":
                return f"SELECT {self._count(entity)} {rows}"
            case "distinct":
                return f"SELECT COUNT(DISTINCT {value}) {rows}"
            case "range":
                return f"SELECT MIN({value}), MAX({value}) {rows}"
            case "share":
                part = f"(SELECT {self._count(entity)} {rows})"
                return f"SELECT 100.0 * {part} / {self._count(entity)} FROM {table}"
            case "ratio":
                return (
                    f"SELECT 1.0 * SUM({value}) / NULLIF(SUM({self._value(entity, query.group)}), 0) {rows}"
                )
            case "top" | "bottom" | "descending" | "ascending":
                if entity.table.column(query.columns[0]).nulls:
                    rows = f"FROM {table}{_where(test, f'{value} IS NOT NULL')}"
                direction = " DESC" if query.head in ("top", "descending") else ""
                order = f" GROUP BY {names} ORDER BY MAX({value})" if entity.repeats else f" ORDER BY {value}"
                limit = f" LIMIT {self._limit()}" if query.head in ("top", "bottom") else ""
                return f"SELECT {names} {rows}{order}{direction}{limit}"
        return f"SELECT {query.head.upper()}({value}) {rows}"

    def _grouped(self, query: Query, entity: Entity) -> str:
        link = group_link(entity, query.group)
        rows = self._name(query.table)
        if link is None:
            shown = keys = self._period(entity, query.group, query.period)
        else:
            self._joined = query.table
            other = self._name(link.table)
            key = f"{other}.{self._name(link.other_column)}"
            rows += f" JOIN {other} ON {self._column(entity, link.column)} = {key}"
            labels = [f"{other}.{self._name(label)}" for label in self._entities[link.table].identity]
            shown, keys = ", ".join(labels), ", ".join(dict.fromkeys([key, *labels]))
        known = f"{keys} IS NOT NULL" if link is None and entity.table.column(query.group).nulls else ""
        rows = f"FROM {rows}{_where(self._test(entity, query.conditions), known)} GROUP BY {keys}"
        function = "SUM" if query.head == "leader" else query.head.removesuffix("_by").upper()
        amount = (
            f"{function}({self._value(entity, query.columns[0])})" if query.columns else self._count(entity)
        )
        if query.head == "having":
            return f"SELECT {shown} {rows} HAVING {amount} > {self._limit()}"
        if query.head in ("mode", "leader"):
            return f"SELECT {shown} {rows} HAVING {amount} = {_best('MAX', amount, rows)}"
        return f"SELECT {shown}, {amount} {rows}"

    def _over_time(self, query: Query, entity: Entity) -> str:
        value, time = self._value(entity, query.columns[0]), self._name(query.group)
        test = self._test(entity, query.conditions)
        table = self._name(query.table)
        function, span = compared_amount(query, entity).upper(), query.head.removeprefix("peak_")
        if query.head == "records":
            earlier = (
                f"MAX(MAX({value})) OVER (ORDER BY {time} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
            )
            rows = f"FROM {table}{_where(test, f'{time} IS NOT NULL')} GROUP BY {time}"
            series = f"SELECT {time}, MAX({value}) AS peak, {earlier} AS earlier_peak {rows}"
            return f"SELECT {time} FROM ({series}) AS series WHERE peak > earlier_peak ORDER BY {time}"
        if span == "yearly":
            period, now = (
                self._period(entity, query.group, "year"),
                self._slot(entity, None, query.group, "year")[0],
            )
        else:
            period = _month_number(self._text(entity, query.group))
            now = _month_number(as_text(self._slot(entity, None, query.group, "month")[0], self._dialect))
        step = 12 if span == "month_yearly" else 1
        this, last = (
            f"{function}(CASE WHEN {period} = {at} THEN {value} END)" for at in (now, f"{now} - {step}")
        )
        return f"SELECT 100.0 * {this} / NULLIF({last}, 0) - 100 FROM {table}{_where(test)}"

    def _test(self, entity: Entity, conditions: tuple[Condition, ...]) -> str:
        """Ranking applies to the rows that the other conditions leave."""
        filters = " AND ".join(self._filter(entity, c) for c in conditions if c.operator not in RANKING)
        ranks = [self._rank(entity, c, filters) for c in conditions if c.operator in RANKING]
        return " AND ".join(filter(None, [filters, *ranks]))

    def _rank(self, entity: Entity, condition: Condition, filters: str) -> str:
        function = "MAX" if condition.operator in ("highest", "most") else "MIN"
        table = self._name(entity.table.name)
        if condition.link is None:
            value = self._value(entity, condition.column)
            return f"{value} = (SELECT {function}({value}) FROM {table}{_where(filters)})"
        if condition.operator == "fewest" and condition.link.kind != "parent":
            return self._fewest(entity, condition.link, filters)
        own, key, rows = self._tally(entity, condition, filters)
        return f"{own} IN (SELECT {key} {rows} HAVING COUNT(*) = {_best(function, 'COUNT(*)', rows)})"

    def _fewest(self, entity: Entity, link: Link, filters: str) -> str:
        """Those that have none have the fewest, and the other table does not hold them."""
        table, key = map(self._name, link.via[:2] if link.via else (link.table, link.other_column))
        own = (
            f"SELECT {self._name(link.column)} AS thing FROM {self._name(entity.table.name)}{_where(filters)}"
        )
        others = f"SELECT {key} AS other FROM {table}"
        rows = f"FROM ({own}) AS things LEFT JOIN ({others}) AS linked ON other = thing GROUP BY thing"
        fewest = f"SELECT thing {rows} HAVING COUNT(other) = {_best('MIN', 'COUNT(other)', rows)}"
        return f"{self._column(entity, link.column)} IN ({fewest})"

    def _tally(self, entity: Entity, condition: Condition, filters: str = "") -> tuple[str, str, str]:
        """A column of the entity, the column that refers to it, and the referring rows grouped by that."""
        link = condition.link
        assert link is not None
        if link.kind == "parent":
            own, table, key = entity.identity[0], entity.table.name, entity.identity[0]
        else:
            own, (table, key) = link.column, link.via[:2] if link.via else (link.table, link.other_column)
        among = filters and f"{self._name(key)} IN {self._select(entity.table.name, own, filters)}"
        inner = self._test(self._entities[link.table], condition.inner) if link.kind == "child" else ""
        known = f"{self._name(key)} IS NOT NULL" if link.kind == "child" and self._nulls(link) else ""
        rows = f"FROM {self._name(table)}{_where(among, inner, known)} GROUP BY {self._name(key)}"
        return self._column(entity, own), self._name(key), rows

    def _filter(self, entity: Entity, condition: Condition) -> str:
        operator, column = condition.operator, condition.column
        if operator == "more_than":
            own, key, rows = self._tally(entity, condition)
            return f"{own} IN (SELECT {key} {rows} HAVING COUNT(*) > {self._limit()})"
        if condition.link is not None:
            return self._linked(entity, condition, condition.link)
        value = self._value(entity, column)
        match operator:
            case "above_average" | "below_average":
                sign = COMPARISONS[operator.removesuffix("_average")]
                return f"{value} {sign} (SELECT AVG({value}) FROM {self._name(entity.table.name)})"
            case "either":
                return f"{value} IN ({', '.join(self._slot(entity, condition, column, count=2))})"
            case "between":
                return f"{value} BETWEEN {' AND '.join(self._slot(entity, condition, column, count=2))}"
            case "contains":
                slot = self._slot(entity, condition, column, "text")[0]
                pattern = joined(["'%'", f"LOWER({slot})", "'%'"], self._dialect)
                return f"LOWER({value}) LIKE {pattern}"
            case "year" | "month":
                slot = self._slot(entity, condition, column, operator)[0]
                return f"{self._period(entity, column, operator)} = {slot}"
        if entity.table.column(column).type == "datetime":
            value = period_of(self._column(entity, column), "day", self._dialect)
        return f"{value} {COMPARISONS[operator]} {self._slot(entity, condition, column)[0]}"

    def _linked(self, entity: Entity, condition: Condition, link: Link) -> str:
        other, inner = self._entities[link.table], condition.inner
        negated = condition.operator == "unrelated"
        if [(each.operator, each.column) for each in inner] == [("equals", link.other_column)]:
            target = f"= {self._slot(other, inner[0], link.other_column)[0]}"
        else:
            known = f"{self._name(link.other_column)} IS NOT NULL" if negated and self._nulls(link) else ""
            target = f"IN {self._select(link.table, link.other_column, self._test(other, inner), known)}"
        if link.via:
            table, near, far = link.via
            known = f"{self._name(near)} IS NOT NULL" if negated else ""
            target = f"IN {self._select(table, near, f'{self._name(far)} {target}' if inner else '', known)}"
        own = self._column(entity, link.column)
        if negated and entity.repeats:
            label = entity.identity[0]
            # One NULL in the list would make NOT IN hold of nothing.
            known = f"{self._name(label)} IS NOT NULL" if entity.table.column(label).nulls else ""
            related = self._select(entity.table.name, label, f"{own} {target}", known)
            return f"{self._column(entity, label)} NOT IN {related}"
        if negated:
            target = f"NOT {target}" if target.startswith("IN") else f"<>{target[1:]}"
        return f"{own} {target}"

    def _slot(
        self, entity: Entity, condition: Condition | None, column: str, domain: str = "", count: int = 1
    ) -> list[str]:
        key = (entity.table.name, condition)
        if key not in self.slots:
            is_name = [column] == entity.identity and entity.labels
            wanted = {"text": "text", "year": "year", "month": "month"}.get(domain) or (
                entity.noun if is_name else spoken(column)
            )
            self.slots[key] = []
            for _ in range(count):
                name = identifier(wanted, {"n", *(parameter.name for parameter in self.parameters)})
                parameter = column_parameter(name, entity.table, column, domain)
                self.parameters.append(parameter)
                self.slots[key].append(parameter.name)
        return [f":{name}" for name in self.slots[key]]

    def _limit(self) -> str:
        if not any(parameter.name == "n" for parameter in self.parameters):
            self.parameters.append(Parameter(name="n", type="int", domain="number", description="How many."))
        return ":n"

    def _period(self, entity: Entity, column: str, period: str) -> str:
        if not period or entity.table.column(column).role != "date":
            return self._value(entity, column)
        return period_of(self._column(entity, column), period, self._dialect)

    def _count(self, entity: Entity) -> str:
        return f"COUNT(DISTINCT {self._column(entity, entity.identity[0])})" if entity.repeats else "COUNT(*)"

    def _nulls(self, link: Link) -> int:
        return self._entities[link.table].table.column(link.other_column).nulls

    def _select(self, table: str, column: str, *tests: str) -> str:
        return f"(SELECT {self._name(column)} FROM {self._name(table)}{_where(*tests)})"

    def _text(self, entity: Entity, column: str) -> str:
        name = self._column(entity, column)
        return name if self._dialect == "sqlite" else as_text(name, self._dialect)

    def _value(self, entity: Entity, column: str) -> str:
        name = self._column(entity, column)
        return as_number(name, self._dialect) if entity.table.column(column).stored_as_text else name

    def _column(self, entity: Entity, column: str) -> str:
        qualifier = f"{self._name(self._joined)}." if entity.table.name == self._joined else ""
        return qualifier + self._name(column)

    def _name(self, name: str) -> str:
        return quote(name, self._dialect)


def compared_amount(query: Query, entity: Entity) -> str:
    """What is compared between two periods."""
    return (
        "max" if query.head.startswith("peak_") else "sum" if query.columns[0] in entity.additive else "avg"
    )


def group_link(entity: Entity, column: str) -> Link | None:
    """The link to follow for a group's name, where the column itself is only a key."""
    if entity.table.column(column).type == "text" and entity.table.column(column).role != "key":
        return None
    parents = (link for link in entity.links if link.kind == "parent" and link.table != entity.table.name)
    return next((link for link in parents if link.column == column), None)


def _where(*tests: str) -> str:
    return f" WHERE {' AND '.join(filter(None, tests))}" if any(tests) else ""


def _best(function: str, amount: str, rows: str) -> str:
    return f"(SELECT {function}(amount) FROM (SELECT {amount} AS amount {rows}) AS amounts)"


def _month_number(text: str) -> str:
    return f"CAST(SUBSTR({text}, 1, 4) AS INTEGER) * 12 + CAST(SUBSTR({text}, 6, 2) AS INTEGER)"
