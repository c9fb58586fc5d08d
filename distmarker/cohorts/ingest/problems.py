"""Why scans cannot be used, and the one message that says so."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

from distmarker.errors import listing
from distmarker.inputs.scan_list import ScanList
from distmarker.store.grid import Grid

HOW_TO_REGISTER = (
    "Register them to one template first, with SPM or CAT12, FSL's FLIRT and FNIRT, or ANTs; "
    "distmarker does not, and --resample only changes the grid."
)
_SHOWN_OF_ALL = 5


@dataclass(frozen=True, eq=False)
class WrongGrid:
    """A scan that is not on its modality's grid."""

    url: str
    found: Grid
    expected: str
    """The grid that it should have, and whose that is."""
    remedy: str

    def __str__(self) -> str:
        return f"{self.url} is on another grid: it has {self.found}, but {self.expected}. {self.remedy}"


Problems = dict[tuple[int, str], str | WrongGrid]
"""Why a scan cannot be used, by its row and modality."""


def _wrong_grids(rows: ScanList, name: str, scans: Mapping[int, WrongGrid]) -> str:
    """One line for all of a modality's scans that are on other grids."""
    first = next(iter(scans.values()))
    if len(scans) == 1:
        return f"  {rows.keys[next(iter(scans))][0]}, {name}: {first}"
    grids = Counter(str(scan.found) for scan in scans.values())
    found = "; ".join(f"{count} with {grid}" for grid, count in grids.most_common(4))
    others = f"; and {len(grids) - 4} more grids" * (len(grids) > 4)
    files = listing(f"{rows.keys[row][0]} ({scan.url})" for row, scan in scans.items())
    unregistered = f" Scans that each have their own grid were probably never registered. {HOW_TO_REGISTER}"
    remedy = unregistered if len(grids) > max(4, len(scans) / 2) else f" {first.remedy}"
    count = f"{len(scans)} scans are on another grid"
    return f"  {name}: {count} ({found}{others}), but {first.expected}: {files}.{remedy}"


def refusal(rows: ScanList, problems: Problems) -> str:
    """One message that names every scan that cannot be read, and says once which are on other grids."""
    lines, off_grid = [], dict[str, dict[int, WrongGrid]]()
    for (row, name), reason in sorted(problems.items()):
        if isinstance(reason, WrongGrid):
            off_grid.setdefault(name, {})[row] = reason
        else:
            lines.append(f"  {rows.keys[row][0]}, {name}: {reason}")
    count = f"{len(problems)} scans" if len(problems) > 1 else "1 scan"
    if len(lines) > _SHOWN_OF_ALL and len(lines) == sum(map(bool, chain(*rows.files.values()))):
        # One mistake is behind them all, and a line for each would bury it.
        heading = f"None of the {count} that --image names can be used. The first {_SHOWN_OF_ALL}:"
        return "\n".join([heading, *lines[:_SHOWN_OF_ALL]])
    lines += [_wrong_grids(rows, name, scans) for name, scans in off_grid.items()]
    remedy = "Mend the files or the table and run the same command again, or add --exclude-unreadable."
    return "\n".join([f"{count} cannot be used:", *lines, remedy])
