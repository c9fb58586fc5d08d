"""Ways to look at, and to damage, stored files."""

GROUPS = ["--label", "diagnosis", "--control", "CN", "--case", "AD"]


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def flipped(content, place=None, bit=1):
    place = len(content) // 2 if place is None else place
    return content[:place] + bytes([content[place] ^ bit]) + content[place + 1 :]


def flip(path):
    path.write_bytes(flipped(path.read_bytes()))


def swap(first, second):
    kept = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(kept)
