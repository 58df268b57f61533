"""What reading found out, and says."""

from dataclasses import dataclass, field

_NAMES_SHOWN = 5


@dataclass
class Remarks:
    """For each remark, the people or places that it concerns."""

    concern: dict[str, dict[str, None]] = field(default_factory=dict)

    def add(self, remark: str, *about: str) -> None:
        """Note a remark. One that is about nothing in particular is shown as it is."""
        self.concern.setdefault(remark, {}).update(dict.fromkeys(about))

    def lines(self) -> list[str]:
        """A sentence for each."""
        lines = []
        for remark, about in self.concern.items():
            names, more = list(about)[:_NAMES_SHOWN], len(about) - _NAMES_SHOWN
            tail = ", ".join(names) + f" and {more:,} more" * (more > 0)
            lines.append(f"{remark}: {tail}." if names else remark)
        return lines
