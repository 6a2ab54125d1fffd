"""`container[index]`, for reading and for assignment."""

from wisp.errors import WispError
from wisp.grammar import Power, infix
from wisp.hints import Action, Code, Value
from wisp.parser import Parser
from wisp.runtime import Place
from wisp.values import type_name


def locate_item(items: Value, index: int) -> tuple[Value, int]:
    if not -len(items) <= index < len(items):
        raise WispError(f"index {index} is out of range")
    return items, index


def locate_entry(entries: Value, key: Value) -> tuple[Value, Value]:
    return entries, key


LOCATORS: dict[tuple[type, type], Action] = {
    (list, int): locate_item,
    (str, int): locate_item,
    (range, int): locate_item,
    (dict, str): locate_entry,
    (dict, int): locate_entry,
}


def locate(container: Value, index: Value) -> Value:
    locator = LOCATORS.get((type(container), type(index)))
    if locator is None:
        raise WispError(f"cannot index {type_name(container)} with {type_name(index)}")
    return locator(container, index)


@infix("[", Power.POSTFIX)
def subscript(parser: Parser, container: Code) -> Code:
    index = parser.expression()
    parser.require("]")
    return Place(lambda scope: locate(container(scope), index(scope)))
