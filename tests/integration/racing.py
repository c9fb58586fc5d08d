"""Two runs that aim at one prefix, each of which has passed its checks before either publishes."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from distmarker.errors import UserError
from distmarker.store.output import open_output
from distmarker.workflows.inspect import inspect


def race(url, runs):
    """Return the record of each run that succeeded."""
    ready = threading.Barrier(len(runs), timeout=120)

    def publish(number):
        try:
            with open_output(url, "thing", runs[number], overwrite=True, inputs=()) as output:
                ready.wait()
                for name in "abc":
                    output.stage.write(name, f"{runs[number]} {name}".encode())
                ready.wait()
                return output.publish({"winner": number})
        except UserError as error:
            assert "Another run" in str(error), error
            return None

    with ThreadPoolExecutor(len(runs)) as pool:
        return [record for record in pool.map(publish, range(len(runs))) if record]


def check_races(root, rounds):
    """Of runs with different settings, or with the same, exactly one succeeds, and its result is whole."""
    for number in range(rounds):
        url = f"{root}/{number // 2}"  # Every second round overwrites.
        (record,) = race(url, ["one", "one" if number % 4 > 1 else "two"])
        assert inspect(url, verify=True)["winner"] == record["winner"]


if __name__ == "__main__":
    check_races(sys.argv[1], 24)
