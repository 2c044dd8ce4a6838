"""The templates of tight kernels.

`T` is the kernel's type, `U` another, and `F(x, y)` some expression of the two. `{a;b;c}` is a hole. Its first filling
is the one that an optimizer looks for, and the others are near misses, which a lost side condition lets through.
One that starts with `?` has no usual filling. A word in capitals stands for its text in `WORDS`.

Every axis that `i` runs over has at least 3 elements, and `i` is at least -1. So no filling leaves an array.
"""

from typing import NamedTuple


class Shape(NamedTuple):
    """`operands` gives each array's axes, and its type if that is `U`. The last one is stored to."""

    operands: str
    body: str
    floats_only: bool = False
    is_ufunc: bool = False  # always, and not only at times


WORDS = {
    "EACH": "for i in range({0;1;2;5;-1;len(a) % 3 - 1}, len(a)):",
    "AT": "{i;i - 1;i - 2;-i;-1 - i;0;-1;i - len(a) % 3;i // 2;i * i % len(a);(i + 1) % len(a);(i - 2) % len(a)}",
    "SELDOM": "{?i == len(a) - 3;i > 5;i == 2;ITEM > T(60);i & 7 == 6}",
    "OFTEN": "{?ITEM < T(1);i & 1 == 0;len(a) > 5;i > 0}",
    # Tests that may or may not show that a value is not negative, and such values.
    "OF_COUNTER": "{?i > 0;i >= 0;i < 1;i < 0;i != 0;i == 0;i != 1;i > -1;not i < 1;not i > 0}"
    "{?;;; and OFTEN; or OFTEN}",
    "BEHIND": "a[i - {?1;1;2}]",
    "OF_SIGN": "{?;;not }{?a;a;a;b} {?>;>=;<;<=;!=;==} {?0;0;0;1;-1;b}",
    "SIGNS": "{?OF_SIGN;OF_SIGN;OF_SIGN and OF_SIGN;OF_SIGN or OF_SIGN;(OF_SIGN) ^ (OF_SIGN);a >= b >= 0}",
    "NEAR": "{?a;a;(a - 1);(a + 1);(a - 2);(a - b);b}",
    "DIVIDED": "T(NEAR // 7 + NEAR % 5)",
    # The parts of a choice between two values, from `x` and `y`.
    "ORDER": "{?x < y;x < y;y <= x;x < T(0);x <= T(0);x > T(0);y < T(0);x < T(1);x == y;x < y and y < T(9)}",
    "PARITY": "{?x;y} {?% 2;% 2;& 1;& 1;& 2;% 4} {?== 0;!= 0;== 1;!= 1}",
    "ARM": "{?x;y;T(x + y);T(y + x);T(x + T(1));T(T(0) - x);T(T(1) - x);T(0);T(1);T(x * y)}",
    "MEMBER": "{?x;x;x;x;x;y} {?==;==;==;==;==;==;!=} {?0;1;2;3;5;63;64;65;-1;-62;127}",
}

# Statements to put among those of a loop. `ROW[TO]` is an element of `out`, and `ITEM` one of `a`.
INTRUDERS = (
    *("if SELDOM:\n break", "if SELDOM:\n return", "if OFTEN:\n continue", "if SELDOM:\n ROW[TO] = ITEM\n break"),
    *("ROW[TO] = ITEM", "if OFTEN:\n ROW[TO] = ITEM", "_put(ROW, TO, ITEM)", "_echo(ROW, TO, ITEM)", "ROW[TO] += ITEM"),
    *("if not SELDOM:\n ROW[TO] = ITEM\n continue\n{?break;return}", "ROW[TO] = ITEM\n{?break;return}"),
    *("for r in range(len(a) % 3):\n ROW[TO] = T(r)", "u = T(u + ITEM)\nROW[TO] = u"),
)
# A local array keeps each from being inlined.
_STORING = "(to: Array[T], at: Int64, x: T) -> {}:\n cell: Array[T] = [x]\n to[at] = cell[0]"
HELPERS = {"_put": f"def _put{_STORING.format(None)}", "_echo": f"def _echo{_STORING.format('T')}\n return x"}

# Other ways to write `for i in range(START, STOP)`, as the lines before its body and after.
_WHILE = (
    "while {i < STOP;i <= STOP - 1;STOP > i;i + 1 < STOP + 1;not i >= STOP;i < STOP and OFTEN;i < STOP and i != 6;"
    "len(a) < 2}:"
)
_AFTER = "{pass;ROW[0] = T(i);ROW[0] = T(i)}"
WHILE_LOOPS = (
    *[(f"i = {{START;Int32(START)}}\n{_WHILE}", f" i += {{1;2;1 + (i & 1)}}\n{_AFTER}")] * 2,
    ("i = START\nend = STOP\nwhile i < end:", f" i += 1\n end -= {{0;1;i & 1}}\n{_AFTER}"),
    ("i = START\nwhile (more := i < STOP):", " i += 1\nROW[0] = T({?more;i})"),
    ("i = START\nwhile True:\n if {?i >= STOP;not i < STOP}:\n  {break;return}", f" i += 1\n{_AFTER}"),
    ("i = START\nwhile True:\n if i < STOP:\n  {?i += 0;ROW[0] = T(i)}\n else:\n  break", f" i += 1\n{_AFTER}"),
)
# In these a `continue` skips no step.
OTHER_LOOPS = (
    ("i = START - 1\nwhile i < STOP - 1:\n i += 1", _AFTER),
    ("i = START - 1\nwhile (more := i < STOP - 1):\n i += 1", " ROW[{0;-1}] = T(more)\n{pass;ROW[0] = T(more)}"),
    ("for i in range(STOP - 1, START - 1, -1):", "pass"),
    ("for i in range(START, STOP, 2):", "pass"),
)

_SCAN = "out[0] = a[0]\nfor i in range({1;0;2}, len(a)):\n"
_INNER = " for j in range({0;1;i & 1}, len(b)):\n"
_MAPS = (
    *[Shape("a:n b:n out:n", "EACH\n out[AT] = F(a[AT], b[AT])")] * 2,
    Shape("a:n:U b:n out:n", "EACH\n out[AT] = F(T(a[AT]), b[AT])"),
    Shape("a:n b:n out:n", "EACH\n out[i] = F(a[AT], b[0])"),
    Shape("a:n out:n", "EACH\n out[i] = T(a[{?0;0;1;-1}] + T(i))"),
    Shape("a:n out:n", "for i in range(0, len(a) // 3 % 4):\n out[i] = F(a[{?i * i;i * (i + 1);i * i - 1}], a[i])"),
    # These load after they have stored.
    Shape("a:n out:n", "EACH\n out[i] = T(i)\n out[i] = F(a[AT], out[i])"),
    Shape("a:n out:n", "s = T(0)\nEACH\n if a[i] < T(1):\n  out[i] = T(i)\n s = T(s + out[i])\nout[0] = s"),
    Shape("a:n out:n", "s = T(0)\nEACH\n out[i] = T(i)\n s = T(s + a[AT])\nout[0] = s"),
    # With two arrays, any overlap is with the one that is stored.
    *[Shape("a:n out:n", "EACH\n s = F(a[i], a[i])\n out[i] = s + a[i] if s < a[i] else s - T(1)", True)] * 2,
    Shape("a:n b:n out:n", "EACH\n out[i] = T((i {?+ 1;- 2;- len(a);+ i}) % {?len(a);Int64(b[0]);(3 - len(a))})"),
    # The kernel wraps an index for itself, or moves a view along.
    Shape("a:n out:n", "EACH\n k = i - 2\n out[i] = a[{?k + len(a);k + len(a);0;-k - 1;k + 1} if k < {0;-1} else k]"),
    Shape("a:n out:n", "v = a[:]\nfor i in range(0, len(a) // 2):\n out[i] = v[0]\n v = v[{?1;2;i & 1;1 + i % 2}:]"),
    Shape("a:n out:n", "for i in range(0, len(a) // 2):\n out[i] = F(a[2 * i], a[2 * i {?+;-} 1])"),
    Shape("a:n out:n", "for i in range({1;0;2}, len(a) - 1):\n out[i] = F(a[i - 1], a[i + 1])"),
    Shape("a:n out:n", "EACH\n out[i] = F(a[i - {1;2}], a[AT])"),
    Shape("a:n out:n", "for i in range(0, len(a)):\n out[i] = F(a[len(a) - 1 - i], a[-i])"),
    Shape(
        "a:n out:n",
        "for i in range({0;1}, len(a) // 2):\n s = a[{2 * i;i << 1;i * (len(a) % 3);i + len(a) // 2}]\n"
        " out[{i;2 * i + 1}] = F(s, a[1 - 2 * i])",
    ),
)
# Each tests its counter, which may or may not show that an index is not negative.
_GUARDED = (
    Shape("a:n out:n", "EACH\n if OF_COUNTER:\n  out[i] = F(BEHIND, a[i])\n else:\n  out[i] = BEHIND"),
    Shape("a:n out:n", "EACH\n if OF_COUNTER:\n  {continue;out[0] = a[0]}\n out[i] = F(BEHIND, a[i])"),
    Shape(
        "a:m b:m out:m",
        "for i in range(0, len(a)):\n s = T(0)\n for j in range(len(b)):\n"
        "  if {?j <= i;j < i;j <= i + 1;j >= i;j != i;not j > i}:\n   s = T(s + a[i - j{; - 1}] * b[j])\n out[i] = s",
    ),
    Shape(
        "a:n b:n out:n",
        "k = {0;-1}\nfor i in range(0, len(a)):\n out[k] = a[i]\n if a[i] < b[i]:\n"
        "  k {?+= 1;+= 1;-= 1;= i - 2;= -1 - k}\n else:\n  k = {k;0;-1}",
    ),
)
# Each branches on its data, in a loop that is small enough for the branch to be removed.
_EACH_PAIR = "EACH\n x = a[i]\n y = b[i]\n"
_CHOICES = (
    *[Shape("a:n b:n out:n", f"{_EACH_PAIR} if ORDER:\n  out[AT] = ARM\n {{else;if OFTEN}}:\n  out[AT] = ARM")] * 2,
    Shape(
        "a:n b:n out:n", f"{_EACH_PAIR} if ORDER:\n  out[i] = ARM\n else:\n  {{?out[i];out[i - 1];out[::-1][i]}} = ARM"
    ),
    Shape(
        "a:n b:n out:n",
        f"{_EACH_PAIR} more = ORDER {{?and;or}} a[AT] < b[0]\n if more:\n  out[i] = ARM\n  {{?pass;continue}}\n"
        " out[AT] = T(y + {?T(more);x})",
    ),
    Shape("a:n b:n out:n", "x = a[0]\nEACH\n y = b[i]\n x = ARM if ORDER else {x;ARM}\n out[i] = x"),
    Shape("a:n b:n out:", f"s = T(-0.0)\n{_EACH_PAIR} if ORDER:\n  s = T({{s + y;y + s;s - y}})\nout[0] = s"),
    Shape("a:n b:n out:", f"k = 0\n{_EACH_PAIR} if ORDER:\n  k {{?+= 1;+= 1;+= i;= i;-= 2;^= i}}\nout[0] = T(k)"),
)
# Each has a `while` whose second test loads, and so cannot be made before the first is known.
_SEARCHES = (
    Shape(
        "a:m out:m",
        "EACH\n j = i\n more = False\n while {?j > 0 and a[j - 1] > a[i];j > 0 and a[j - 1] > a[i];"
        "(more := j > 0 and a[j] != a[0]);j > 2 or j > 0 and a[j] < a[i];(a[j] > a[0] if j > 0 else j == 0);"
        "not (j < 1 or a[j] < a[0])}:\n  j -= 1\n  {pass;out[i] = T(more);if a[j] < T(1):\n   continue}\n"
        " out[i] = T(j + more)",
    ),
    Shape(
        "a:n b:n out:n",
        "EACH\n low = 0\n high = len(a)\n while low < high:\n  k = (low + high) // 2\n  if a[k] < b[i]:\n"
        "   low = k + 1\n  else:\n   high = k\n out[i] = T(low)",
    ),
)
# In each a loop waits for its last iteration, so the elements of a ufunc are run side by side.
_WAITING = "s = T(s * T(3) + a[AT])"
_RECURRENCES = tuple(
    Shape(operands, f"s = t = T(1)\n{body}", is_ufunc=True)
    for operands, body in (
        ("a:m out:m", f"EACH\n {_WAITING}\n {{?pass;s, t = t, s;t = F(t, s)}}\n out[i] = s"),
        ("a:m out:m", f"EACH\n {_WAITING}\nfor j in range(len(a)):\n out[j] = F(a[j], s)"),
        ("a:m out:", f"for x in a:\n t = {{?T(t + x);max(t, x);F(t, x)}}\nEACH\n {_WAITING}\nout[0] = F(s, t)"),
        (
            "a:m b:m out:",
            f"if {{?len(a) > 4;len(a) > 4;b[0] < a[0]}}:\n for x in b:\n  t = T(t * T(5) - x)\n {{pass;return}}\n"
            f"EACH\n {_WAITING}\nout[0] = F(s, t)",
        ),
        (
            "a:m b:m out:m",
            "EACH\n for j in range({?i;len(b);Int64(b[i] < a[i]) + 1}):\n  s = T(s * T(3) - b[j] * a[i])\n out[i] = s",
        ),
        ("a:mk out:mk", "EACH\n for j in range(len(a[0])):\n  s = T(s * T(3) + a[i][j])\n  out[i][j] = s"),
    )
)
_SCANS = (
    *[Shape("a:n out:n", f"{_SCAN} out[i] = F(out[{{i - 1;i - 2;i;0}}], a[i])")] * 2,
    Shape("a:n b:n out:n", f"{_SCAN} out[i] = a[i]\n out[i] = F(out[i - 1], b[i])"),
    Shape("a:n out:n", f"{_SCAN} s = out[i - 1]\n out[i] = F(s, a[i])\n if s < a[i]:\n  out[i] = s"),
    Shape("a:n out:n", "s = a[0]\nEACH\n s = T(s + a[i])\n {out[i] = s;out[0] = s;if s < T(0):\n  out[i] = a[i]}"),
    Shape("a:n out:n", "out[0] = T(1)\nEACH\n out[0] = T(out[0] + a[i])\n out[i] = F(a[i], a[0])"),
)
_SUMS = (
    Shape("a:n b:n out:", "s = a[0]\nEACH\n s = T({s +;s *;-s +} F(a[AT], b[AT]))\nout[0] = s"),
    Shape(
        "a:n b:n out:",
        "s = T(-0.0)\nEACH\n if {a[i] < b[i];s < a[i];a[i] == b[i];OFTEN}:\n"
        "  s = T({s + a[i];a[i] + s;s + T(1);a[i];s - a[i];s + F(a[i], b[i])})\nout[0] = s",
    ),
    Shape("a:n out:", "s = t = a[0]\nfor x in a:\n s = {max;min}(s, x)\n t = T({t;s} + x)\nout[0] = T(s - t)"),
    *[Shape("a:n out:", "out[0] = T(1)\nEACH\n out[0] = T(out[0] {+;+;-;*} a[AT])")] * 2,
    Shape("a:n b:n out:", "out[0] = T(1)\nEACH\n s = T(a[i] + b[0])\n out[0] = T(out[0] + s)\n {pass;s = out[0]}"),
    Shape("a:n out:", "k = 0\nEACH\n if a[i] {>;<=} a[k]:\n  k = {i;i - 1}\nout[0] = T(k)"),
)
_NESTS = (
    Shape(
        "a:n out:n",
        "EACH\n s = T(0)\n for j in range({i - 1;i - 2;i + 1;i}, {i + 1;i;i // 2 + 1}):\n  s += a[j]\n out[i] = s",
    ),
    Shape("a:n out:n", "EACH\n s = a[i]\n for j in range({0;-1;2}, {3;1}):\n  s = F(s, T(j))\n out[i] = s"),
    Shape(
        "a:m b:k out:m",
        f"for i in range(0, len(a) - len(b)):\n s = T(0)\n{_INNER}  s = T(s + a[i + j] * b[j])\n out[i] = s",
    ),
    Shape(
        "a:mk b:k out:m",
        f"s = T(0)\nEACH\n s = {{T(0);a[i][0];s;out[i - 1]}}\n{_INNER}  s += a[AT][j] * b[j]\n out[AT] = s",
        True,
    ),
    Shape("a:mk b:k out:m", f"EACH\n out[i] = T(0)\n{_INNER}  out[AT] += a[i][j] * b[j]", True),
    Shape("a:mk b:k out:m", f"EACH\n s = t = T(1)\n{_INNER}  s += a[i][j]\n{_INNER}  t = F(t, s)\n out[i] = t"),
    Shape(
        "a:m b:m out:m",
        "EACH\n s = T(0)\n for j in range({0;i}, len(b)):\n  s += a[AT] * b[{j;i;-j}]\n"
        "  {pass;out[j] = s;out[i] = s;if OFTEN:\n   s = b[j]}\n out[i] = s",
        True,
    ),
    Shape(
        "a:m b:k out:m",
        "for i in range(0, {len(a);3}):\n s = T(1)\n for j in range(len(b)):\n"
        "  s = T(s * T(3) + {?b[j];a[i];(a[i + j] if i + j < len(a) else s);(b[j] if len(a) > 4 else s)})\n"
        " {out[i] = s;if s < T(0):\n  out[i] = s;out[i] = s\n out[len(a) - 1 - i] = a[i]}",
    ),
    Shape(
        "a:mk b:kp out:mp",
        "EACH\n for j in range(len(b[0])):\n  s = T(0)\n  for p in range(len(b)):\n   s += a[i][p] * b[p][j]\n"
        "  out[i][{j;0;-j}] = s",
        True,
    ),
)
SHAPES = (*_MAPS, *_GUARDED, *_CHOICES, *_SEARCHES, *_RECURRENCES, *_SCANS, *_SUMS, *_NESTS)

# The bodies of `@vectorize` kernels of `a` and `b`.
ELEMENTWISE = (
    "return F(a, b)",
    "return F(b, a) if a < b else F(a, b)",
    "if a < T(3):\n if b > a:\n  return F(a, b)\n a = b\nif a == b:\n return a\nreturn F(b, a)",
    "s = a\nfor k in range({1;0;-2;4}, {4;1}):\n s = T(s * T(k) + b)\n {pass;if s < b:\n  {break;return a}}\nreturn s",
    "s = F(a, b)\nreturn F(s, a)",
    # Too long to be written out.
    "s = a\nfor k in range({17;12;20}):\n if s < b:\n  s = F(s, a)\n else:\n  a = T(a - T(k))\nreturn F(a, s)",
    # The count of a shift may or may not stay within the width.
    "s = 0\nfor k in range({0;-1}, {?63;64;65;66}):\n s ^= Int64(a) {?<<;>>} k\nreturn T(T(s) + b)",
    # A bound may wrap.
    "n = Int64(a)\nfor k in range(n - {1;0;2}, n + {2;1}):\n b = F(b, T(k))\nreturn b",
    "s = a\nfor k in range({24;Int64(b < a) + 20}):\n s = T(s * a + b)\n {?pass;pass;if s < b:\n  return s}\nreturn s",
    "k = 0\nmore = False\nwhile {k < 5 and T(a * T(k)) < b;k < 2 or k < 5 and a < b;(more := k < 5 and a < b);"
    "(a < b if k < 5 else k == 5)}:\n b = T(b - T(a * T(k)) + T(more))\n k += 1\nreturn F(b, T(k + more))",
)
# The rows of a table of choices, and of one of integer idioms. All the rows of a table go into the checksum `s`.
CHOICE_ROW, PARITY_ROW = (f"s = T(s + s + (ARM if {test} else {{?x;ARM}}))" for test in ("ORDER", "PARITY"))
ROWS = (
    "c = {?a;b}\nk = {?0;0;Int64(b)}\nmore = False\n"
    "while {?c != 0;c != 0;c > 0;c > 0;c > 1;Int8(c) != 0;Int64(c) > 0;(more := c != 0)}:\n"
    " c = T(c & {?(c - 1);(c - 1);(c - 1);(c - 1);(c - 1);T(UInt8(c - 1));(c - 1) & b})\n k += {?1;1;1;1;1;2}\n"
    " {?pass;pass;pass;pass;pass;if k == 3:\n  break}\ns += T(T(k) + c + T(more))",
    "s = T(s + s + (MEMBER or MEMBER or MEMBER {?or;or;and} MEMBER))",
    "s ^= T(a << {?5;5;1} | {?a;a;a;b} >> (WIDTH - {?5;5;5;4}))",
    *["s = T(s * T(3) + F(a, b))"] * 3,
    "s = T(s * T(3) + F(b, a))",
    "if SIGNS:\n s ^= DIVIDED\nelse:\n s += DIVIDED",
)
LAST_ROW = "if SIGNS:\n return s\nreturn T(s + DIVIDED)"
# What is left of a function that counts `n` down. In most, the last call can become a jump.
RECURSIONS = (
    *["return _down(T(n - T(1)), F(a, b), a)"] * 2,
    "if a < b:\n return _down(T(n - T(1)), b, F(a, b))\nreturn {?T(a + _down(T(n - T(1)), b, a));F(a, b)}",
    "for k in range(2):\n if a < b:\n  return _down(T(n - T(1)), b, a)\n a = F(a, b)\nreturn a",
    "return T(_down(T(n - T(1)), b, a) {*;+;-} F(a, n))",
    "return T(_down(T(n - T(1)), b, a) {+;*;-} _down(T(n - T(1)), F(a, b), b))",
    "if a < b:\n return T(a + _down(T(n - T(1)), b, a))\nreturn T(b {*;+;-} _down(T(n - T(1)), F(b, a), b))",
    "r = _down(T(n - T(1)), b, n)\nreturn {?T(F(a, b) - r);T(r + r);T(r * T(r + a));T(r + T(r < a));a;T(b + a)}",
)

# An undecorated function of scalars, whose values also pass through a call that stays one.
CROSSING = (
    "def _kept(x: T, y: U) -> T:\n cell: Array[T] = [x, x + x]\n return cell[int(y > U(0))]\n"
    "def kernel(x: T, y: U, z: T, w: U) -> T:\n return _kept(x, y) * _kept(z, w)"
)

# Slices to put in place of `a` and `out`, of which the first is never the longer. Only an undecorated function may
# read `out`, and so have the two overlap.
SLICES = ("a[1:], out[:-1]", "a[::-1], out[:]", "a[::2], out[::-1]", "a[:-2], out[2:]")
OVERLAPPING_SLICES = (
    *("out[1:], out[:-1]", "out[:-1], out[1:]", "out[:-3], out[3:]", "out[:], out[:]", "out[::-1], out[:]"),
    *("out[1::2], out[::2]", "out[: len(out) // 2], out[len(out) // 2 :]"),
)

# What `F(x, y)` may be. `D` is a divisor.
ANY_TERMS = (
    *("x + y", "x - y", "x * y", "min(x, y)", "max(x, y)", "abs(x) - y", "x if x {<;<=;==} T(2) else y", "x + (x < y)"),
    "{T(0) - x;-x;T(0) - y;T(1) - x} if x {<;<=;>} T({0;1}) else {x;y}",
    "{x + y;y + x;x - y;x + T(1)} if {x;y} < T({0;1}) else x",
)
FLOAT_TERMS = (
    *("x / T({4.0;-0.5;3.0;2.0 ** 127;2.0 ** -140}) + y", "x / T({-0.5;3.0;0.75})", "max(x, T({0.0;-0.0}))"),
    *("{?exp;sin;log;tanh}(x) + y", "x * {?cos;exp;atan}(y)", "{?sqrt;floor;fabs}(x) - y"),
    *("{?exp;sin}(x - y)", "{?log;tanh}(y) if x < y else x"),
    # These identities of real numbers are false of zeros, infinities or NaNs.
    *("x + 0.0", "x + 0.0", "{?0.0 - x;x * 0.0;x - x;x / x;(x + y) - y}"),
    *("x ** y", "x ** {?2;0.5;3}", "min(max(x, T(0.0)), T(1.0))"),
    *("min(T(1.0), x)", "T({int;round;UInt8;Int32;UInt64}(x)) + y", "{y if x < y else x;x if y <= x else y}"),
)
INTEGER_TERMS = (
    *("x // D + y", "x % D ^ y", "x // D + x % D", "(x & {2147483647;4294967295;255}) // D", "x // y", "x % y"),
    *("x // y + {x % y;y % x}", "x ** {5;1;0;65} - y ** 2", "x * {9;3;7;33} + y * 4", "x // T(-D) + y % T(-D)"),
    "x // 2 if x {% 2;& 1;& 2;% 3} {== 0;!= 0;== 1;!= 1;== 2} else 3 * y + 1",
    "x if y {& 1;% 2;& 3;% 4} {!= 0;== 0;== 1;!= 1} else y",
    "x if {x % D;Int8(x % D);Int64(x % D);x // D} {== 0;!= 0;== 1} else y",
    "(x - {0;1;y}) // D if {x > 0;x >= 0;x >= -1;x != 0;not x < 0;x >= y;x >= y >= 0;x > 0 or y > 0} else x % D",
    "(77 * x + 150 * y) {?>> 7;>> 7;>> 31;>> 32;<< 3;<< 32;< 70000}",
    *("min(x + 2 * y, 255)", "abs(x - y)", "Float32(3 * x - y)", "T(x + y) {& y;>> 1;< y}"),
)
