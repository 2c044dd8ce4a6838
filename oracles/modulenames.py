"""The modules that POST Python itself defines. A file that imports one is written in it."""

POST_MODULES = ("postyp", "postpyc")
