"""A fixed amount of varied work for the interpreter and its C modules. The argument is how much."""

import ast
import decimal
import difflib
import json
import pathlib
import pickle
import re
import sys
import zlib


def digest_source(path: pathlib.Path) -> None:
    tree = ast.parse(path.read_text(encoding="utf-8"))
    compile(tree, path.name, "exec")
    words = re.findall(r"\w+", ast.unparse(tree))
    zlib.compress(pickle.dumps(json.loads(json.dumps(sorted(words)))))
    difflib.SequenceMatcher(None, words[:400], words[200:600]).ratio()
    for word in words[:300]:
        decimal.Decimal(len(word)).sqrt()


if __name__ == "__main__":
    library = sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))
    for source in library[:60] * int(sys.argv[1]):
        digest_source(source)
