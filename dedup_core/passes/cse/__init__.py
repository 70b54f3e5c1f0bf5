"""Common subexpression elimination. Read `simplify` first, then `table` and `dead_code`.

`repeats` goes on from there, through calls and across loops. The other files are its steps.
"""

from dedup_core.passes.cse.simplify import run as run
