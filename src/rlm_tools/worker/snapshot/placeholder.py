"""The value that replaces an unserializable member of a restored variable."""


class UnrestoredValue:
    __slots__ = ("reason",)

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __repr__(self) -> str:
        return f"<not restored: {self.reason}>"
