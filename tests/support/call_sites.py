"""A callee and a call to it, for the tests of inlining."""

from polyaffine.ir.symbols import symbol_name

A = "memref<16xi32>"
FILL = f"""affine.for %j = 0 to 16 {{ affine.store %x, %tmp[%j] : {A} }}
  %y = affine.load %tmp[3] : {A}
  affine.store %y, %A[%k] : {A}"""
EARLY_RETURN = f"""%p = arith.cmpi slt, %k, %n : index
  cf.cond_br %p, ^inlined0, ^bb1
^inlined0:
  return %k : index
^bb1:
  memref.store %x, %A[%k] : {A}"""
LOOP = "affine.for %i = 0 to 4 { CALL }"
PARALLEL = "affine.parallel (%i) = (0) to (4) { CALL }"
PAIR = "affine.for %h = 0 to 4 { %d:2 = affine.delinearize_index %h into (2, 2) : index, index"
SCF = "scf.for %i = %c0 to %n step %c1 { CALL }"


def program(body, site=LOOP, returns="%n", after="", attributes=""):
    """Return `@f`, which calls `@g(%A, %i, %n, %x)` in `site`."""
    call = f"%r = func.call @g(%A, %i, %n, %x) : ({A}, index, index, i32) -> index\n{after}"
    return f"""func.func private @g(%A: {A}, %k: index, %n: index, %x: i32) -> index {attributes} {{
  %c0 = arith.constant 0 : index
  {body}
  return {returns} : index
}}
func.func @f(%A: {A}, %n: index, %x: i32) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  {site.replace("CALL", call)}
  return
}}
"""


def calls(module):
    """Return the caller and the callee of each call."""
    ops = (op for op in module.walk() if op.name == "func.call")
    return [
        (symbol_name(next(filter(symbol_name, op.ancestors()))), op.attributes["callee"].path[-1])
        for op in ops
    ]


def functions(module):
    return [symbol_name(op) for op in module.walk() if op.name == "func.func"]
