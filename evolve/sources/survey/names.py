"""What the names of tables and columns say."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\dA-Za-z_]+|#")
_UNIT = re.compile(r"(?<=\S)\s*[(（\[].*[)）\]]\s*$")
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}
_TABLE_AFFIXES = {"tbl", "table", "dim", "ref", "list", "data", "info", "master", "lookup", "表"}

# Chinese has no spaces, but a column's last characters say what it is.
_CHINESE_ENDINGS = {
    "name": ("名称", "姓名", "名字", "标题", "书名", "品名"),
    "id": ("编号", "序号", "学号", "工号", "单号"),
    "code": ("编码", "代码", "号码", "邮编", "电话", "手机", "机号", "证号", "账号", "经度", "纬度", "邮箱"),
    "rank": ("排名", "名次"),
    "date": ("日期", "时间"),
    "year": ("年份", "年度"),
    "type": ("类型", "类别", "状态", "等级", "月份", "季度", "性别"),
    "description": ("描述", "备注", "说明", "地址", "摘要"),
}
_CHINESE_WORDS = {"年": "year", "月": "month", "日": "day", "号": "no"}

IDENTIFYING = frozenset({"id", "key", "pk", "fk", "uuid", "guid", "identifier"})
NUMBERING = frozenset({"no", "nr", "num", "number", "code", "ref", "#"})

Words = tuple[str, ...]


def _singular(word: str) -> str:
    """Crude, but the same on both sides of every comparison."""
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    word = re.sub(r"(?<=...)(ies|ie)$", "y", word)
    return re.sub(r"(?<=ss|sh|ch|us)es$|(?<=x)es$|(?<=.[^su])s$", "", word)


def _translated(word: str) -> list[str]:
    if word in _CHINESE_WORDS:
        return [_CHINESE_WORDS[word]]
    for english, endings in _CHINESE_ENDINGS.items():
        for ending in endings:
            if word.endswith(ending):
                return [part for part in (word.removesuffix(ending), english) if part]
    return [word if word.isascii() else word.removesuffix("表") or word]


@lru_cache(maxsize=65536)
def words(name: str) -> Words:
    """`OrderItems_ID` as ("order", "item", "id")."""
    parts = _WORD.findall(_UNIT.sub("", name))
    return tuple(_singular(word.lower()) for part in parts for word in _translated(part)) or (name,)


@lru_cache(maxsize=4096)
def entity(table: str) -> Words:
    """What one row of a table is."""
    return tuple(word for word in words(table) if word not in _TABLE_AFFIXES) or words(table)


def names_entity(qualifier: Words, table: str) -> bool:
    """Whether these words are the table's entity, its last word or the start of that."""
    said, meant = "".join(qualifier), entity(table)
    return said == "".join(meant) or (len(said) >= 3 and meant[-1].startswith(said)) or said == meant[-1]
