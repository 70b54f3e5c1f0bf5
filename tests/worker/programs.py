"""Programs that keep the worker busy or kill it, and a way to find its process."""

import os

import psutil

from dedup_core.worker.client import call

TWICE = """func.func @main(%a: i32, %b: i32) -> i32 {
  %x = arith.addi %a, %b : i32
  %y = arith.addi %b, %a : i32
  %z = arith.muli %x, %y : i32
  return %z : i32
}"""
SLOW = """func.func @main(%m: memref<i64>) {
  affine.for %i = 0 to 1000000000000 {
    %0 = arith.index_cast %i : index to i64
    memref.store %0, %m[] : memref<i64>
  }
  return
}"""
TYPO = """func.func @typo(%x: tensor<4xf32>, %y: tensor<f32>) {
  %0 = linalg.reduce { arith.addf } ins(%x : tensor<4xf32>) outs(%y : tensor<f32>) dimensions = [d0]
  return
}
"""


def functions(count, name="f"):
    return "".join(TWICE.replace("@main", f"@{name}{number}") + "\n" for number in range(count))


def worker():
    return psutil.Process(call(os.getpid))


def workers():
    """This process's workers, with any child that has ended and was not waited for."""
    children = psutil.Process().children()
    return [
        each
        for each in children
        if each.status() == psutil.STATUS_ZOMBIE or "worker.server" in str(each.cmdline())
    ]
