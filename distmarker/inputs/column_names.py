"""What a column's name says that it holds. Every guess from a name is made here."""

import re
from collections.abc import Iterable
from enum import Enum

from distmarker.inputs.table_text import name_key

_NUMBER = "(id|no|nr|num|number|code)?"
_FLAG = "(is|has|had|ever|incident)?"
_IMAGING = "(scan|scanner|mri|pet|study|imaging)?"


class Role(Enum):
    """A kind of column, and its spellings in lower case without punctuation, the likeliest first."""

    PERSON = (
        f"(u?subj(ect)?|sub|participant|patient|person|individual|volunteer){_NUMBER}",
        "(pt|pat)(id|no|nr|num)|[rip]id|eid|naccid|oasisid|srcsubjectid|subjectkey|(subject|participant|patient)(name|label)",
    )
    ID = ("id|recordid", "measure(volume|mean|std|area|thickness)|[lr]haparc.*")
    """Usually the subject, but some tables number their rows so. FreeSurfer's first column is one."""
    FAMILY = (f"(fam(ily)?|pedigree|kindred){_NUMBER}|fid",)
    ROW_NUMBER = (rf"(row|line|obs(ervation)?){_NUMBER}|rownames?|index|level0|(unnamed|column)\d+|",)
    SESSION = (f"session{_NUMBER}|ses(id|no|nr|num)", "viscode2", "viscode", f"visit{_NUMBER}")
    """A bare SES is socioeconomic status."""
    SITE = (f"{_IMAGING}(site|centre|center){_NUMBER}(name)?",)
    BATCH = (f"{_IMAGING}(site|centre|center|scanner|batch|study|cohort){_NUMBER}(name)?",)
    """Any place or batch, whose numbers are codes and not amounts."""
    AGE = ("age(atscan|atbaseline|atvisit|bl|years)?|naccage",)
    SEX = ("sex|(pt)?gender|mf|male|female",)
    LABEL = ("diagnosis", "dx", "(research|dx)?group", "label", "status", "class")
    ARM = (
        r"trt(\d\d)?p|(act)?arm|trt(\d\d)?a",
        "(trt|tx|treat(ment)?|randomi[sz]ed)(arm|group)|(study|trial)arm|(act)?armcd",
        r"trt(\d\d)?[pa]?n?|treat(ment)?|tx|rx|allocation|randomi[sz]ation",
    )
    WEEKS = ("weeks?(bl)?",)
    MONTHS = ("m|months?(bl)?",)
    YEARS = ("years?(bl)?|age",)
    DAYS = ("days?(bl)?|mrdelay",)
    VISIT_CODE_OR_DATE = ("avisit|viscode2?|(redcap)?eventname|(exam|visit)?date",)
    TIME_TO_ONSET = ("(years|time)toonset", "eyo")
    DURATION = (
        ".*(onset|time|surviv|followup|conver[st]|duration|years|yrs|months|weeks|days).*",
        "t|tte|eyo|aval|lenfol|fu|os|[pdr]fs|year|month|week|day|age(at)?(dem.*|event|dx|diag.*|death)",
    )
    """Any time that could be censored."""
    EVENT = (
        f"{_FLAG}(event|onset(seen)?|conver(t|ted|ter|sion)|progress(ed|or|ion))(flag|status|observed)?",
    )
    CENSORED = (f"{_FLAG}(cnsr|cens(or(ed|ing)?)?)(flag|status)?",)
    STATUS = (
        f"{_FLAG}(dem(ented|entia)?|ad|mci|dead|death|died|deceased|relapsed?|recur(rence)?|fail(ed|ure)?)",
        "(vital|final|os|f)?stat(us)?|outcome|endpoint|observed|delta|e",
    )
    """An event, if it stands beside a time."""


def spelt_like(spellings: Iterable[str], texts: Iterable[str]) -> list[str]:
    """The texts that match a pattern, whatever their case and punctuation, in the order of the patterns."""
    plain = {text: re.sub(r"[\W_]", "", name_key(text)) for text in texts}
    found = (text for spelling in spellings for text, key in plain.items() if re.fullmatch(spelling, key))
    return list(dict.fromkeys(found))


def named(role: Role, columns: Iterable[str]) -> list[str]:
    """The columns that are named for a role, the likeliest first."""
    return spelt_like(role.value, columns)


def first_named(role: Role, columns: Iterable[str]) -> str | None:
    """The likeliest column for a role, if any is named for it."""
    return next(iter(named(role, columns)), None)


def is_named(column: str, *roles: Role) -> bool:
    """Whether a column is named for one of the roles."""
    return any(named(role, [column]) for role in roles)


def ends_in_id(column: str) -> bool:
    """Whether a name such as `MRI ID` or `ImageUID` says that the column identifies something."""
    return bool(re.search(r"(^|[\W_])(id|uid|ID|UID|Id)$|[a-z](ID|Id|UID)$", column))
