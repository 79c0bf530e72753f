"""What Java, Kotlin and Scala share: qualified `this`, accessor names and the standard library."""

import re

from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import split_words
from rlm_tools.languages.schema import LibraryRules

_ACCESSOR = re.compile(r"(?:get|set|is)([A-Z_]\w*)")


def find_enclosing_scope(extractor: Extractor, name: str) -> int | None:
    """Return the enclosing definition that a qualified `this` names."""
    scope = extractor.scope
    while scope != FILE_SCOPE:
        definition = extractor.definitions[scope]
        if definition.name == name and (definition.arity is None or definition.owner != UNKNOWN):
            return scope
        scope = definition.parent
    return None


def get_accessor_names(property_name: str) -> list[str]:
    """Return the names that the getter and the setter of a property can have."""
    if re.match(r"is[A-Z]", property_name):
        return [f"set{property_name[2:]}"]
    suffix = property_name[:1].upper() + property_name[1:]
    names = [f"get{suffix}", f"is{suffix}", f"set{suffix}"]
    return [*names, f"get{suffix.upper()}", f"set{suffix.upper()}"] if property_name.islower() else names


def get_property_names(accessor_name: str) -> list[str]:
    """Return the names that the property of a getter or a setter can have."""
    match = _ACCESSOR.fullmatch(accessor_name)
    if not match:
        return []
    suffix = match[1]
    names = [suffix.lower() if suffix.isupper() else suffix[0].lower() + suffix[1:], suffix]
    return [*names, f"is{suffix}"] if accessor_name.startswith("set") else names


_COLLECTION = ("Collection", "Iterable")
_LIST = ("List", *_COLLECTION)
_SET = ("Set", *_COLLECTION)
_CLOSEABLE = ("Closeable", "AutoCloseable")
_EXCEPTION = ("Exception", "Throwable")

LIBRARY = LibraryRules(
    element_methods=split_words(
        "get getOrDefault getOrElse getOrNull getOrPut getOrThrow getValue computeIfAbsent next previous peek poll pop "
        "take element getFirst getLast removeFirst removeLast peekFirst peekLast pollFirst pollLast orElse orElseGet "
        "orElseThrow valueOf first firstOrNull last lastOrNull single singleOrNull find head await"
    ),
    collection_methods=split_words(
        "values iterator listIterator stream parallelStream filter filterNot filterNotNull sorted sortedBy sortBy "
        "sortedWith sortedByDescending distinct distinctBy limit skip drop subList findFirst findAny toList toSet "
        "toSeq toMutableList toMutableSet asSequence reversed reverse orEmpty headOption lastOption tail"
    ),
    mapping_methods=split_words("map mapNotNull"),
    callback_methods=split_words(
        "forEach foreach onEach filter filterNot map mapNotNull flatMap mapToInt mapToLong anyMatch allMatch noneMatch "
        "any all none exists forall count find first firstOrNull last lastOrNull removeIf ifPresent peek sortedBy "
        "sortBy sortedByDescending distinctBy groupBy associate associateBy sumOf takeWhile dropWhile thenApply "
        "thenAccept"
    ),
    identity_functions=split_words(
        "requireNonNull requireNotNull checkNotNull unmodifiableList unmodifiableSet unmodifiableMap "
        "unmodifiableCollection copyOf spy verify"
    ),
    opaque_types=split_words("Object Any AnyRef"),
    supertypes={
        **dict.fromkeys(("List", "AbstractList", "ArrayList", "LinkedList", "MutableList"), _LIST),
        **dict.fromkeys(("Set", "AbstractSet", "HashSet", "LinkedHashSet", "TreeSet", "MutableSet"), _SET),
        **dict.fromkeys(("Collection", "AbstractCollection", "Queue"), _COLLECTION),
        **dict.fromkeys(("AbstractMap", "HashMap", "LinkedHashMap", "TreeMap", "SortedMap", "MutableMap"), ("Map",)),
        **dict.fromkeys(("Closeable", "InputStream", "OutputStream", "Reader", "Writer"), _CLOSEABLE),
        **dict.fromkeys(("Exception", "RuntimeException", "IOException"), _EXCEPTION),
        **{f"Filter{name}": (name, *_CLOSEABLE) for name in ("InputStream", "OutputStream", "Reader", "Writer")},
        "ListIterator": ("Iterator",),
        "Thread": ("Runnable",),
    },
)
