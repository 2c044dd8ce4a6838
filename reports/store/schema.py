"""The tables. A store of version N has had the first N migrations: add one at the end, and never edit an old one.

A table that is merged has a key that no two machines make by chance, and `updated`, by which the later row wins.
"""

Migration = tuple[str, ...]

_FIRST: Migration = (
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY, command TEXT NOT NULL, batch TEXT NOT NULL, started REAL NOT NULL, finished REAL,
        options TEXT NOT NULL, machine TEXT NOT NULL, summary TEXT NOT NULL, updated REAL NOT NULL)""",
    "CREATE TABLE coverage (run TEXT PRIMARY KEY, cells TEXT NOT NULL, updated REAL NOT NULL)",
    "CREATE TABLE findings (id TEXT PRIMARY KEY, record TEXT NOT NULL, files TEXT NOT NULL, updated REAL NOT NULL)",
    # A finding's state is worked out from these, so stores can be merged in any order.
    """CREATE TABLE observations (
        finding TEXT NOT NULL, run TEXT NOT NULL, batch TEXT NOT NULL, time REAL NOT NULL, failed INTEGER NOT NULL,
        hits INTEGER NOT NULL, targets TEXT NOT NULL, updated REAL NOT NULL, PRIMARY KEY (finding, run))""",
    "CREATE TABLE listings (finding TEXT PRIMARY KEY, reason TEXT, updated REAL NOT NULL)",
    """CREATE TABLE records (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, batch TEXT NOT NULL, updated REAL NOT NULL, body TEXT NOT NULL)""",
    """CREATE TABLE issues (
        repo TEXT NOT NULL COLLATE NOCASE, finding TEXT NOT NULL, number INTEGER NOT NULL, url TEXT NOT NULL,
        state TEXT NOT NULL, updated REAL NOT NULL, details TEXT NOT NULL, PRIMARY KEY (repo, finding))""",
    # The rest is about this folder alone, and is not merged.
    "CREATE TABLE checkpoints (run TEXT PRIMARY KEY, owner TEXT NOT NULL, state TEXT)",
    "CREATE TABLE folders (finding TEXT PRIMARY KEY, digest TEXT NOT NULL, stale INTEGER NOT NULL)",
    *(
        f"""CREATE TRIGGER {table}_{action.lower()} AFTER {action} ON {table} WHEN {condition}
        BEGIN UPDATE folders SET stale = 1 WHERE finding = new.{column}; END"""
        for table, column, condition in (("findings", "id", "1"), ("observations", "finding", "new.hits > 0"))
        for action in ("INSERT", "UPDATE")
    ),
)

MIGRATIONS: tuple[Migration, ...] = (_FIRST,)
MERGED_TABLES = ("runs", "coverage", "findings", "observations", "listings", "records", "issues")
