"""Add a user's ops to the table, and turn their functions into passes that report mistakes as errors."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar, overload

from dedup_core.extend.handles import unwrap_op, wrap_op
from dedup_core.extend.module import Module
from dedup_core.extend.recipes import first_complaint
from dedup_core.extend.session import Misuse, Session
from dedup_core.ir.bindings import ir_of
from dedup_core.ir.refusal import Refusal
from dedup_core.ir.rewriter import Rewriter, StepLimitReached
from dedup_core.model.errors import DedupError, OptionError
from dedup_core.ops.semantics import PURE, OpInfo
from dedup_core.ops.table import BUILT_IN, add_op
from dedup_core.passes.endomorphism import Endomorphism
from dedup_core.passes.endomorphism.build import apply_rule
from dedup_core.passes.endomorphism.explain import explain_near_misses
from dedup_core.passes.endomorphism.guards import Guards
from dedup_core.passes.registry import add_pass
from dedup_core.worker.pickled import Pickled

_Rule = TypeVar("_Rule", bound=Callable[[Module], object] | Endomorphism)

_OUR_CODE = Path(__file__).parents[1]


def register_op(name: str, info: OpInfo = PURE) -> None:
    """Say what an op means, so that the passes no longer treat it as opaque. By default it is pure."""
    if not isinstance(name, str) or "." not in name:
        raise OptionError(f"register_op: {name!r} is not an op's name. Give its dialect too: 'toy.add'.")
    if not isinstance(info, OpInfo):
        raise OptionError(f"register_op: {info!r} is not an OpInfo. Give one, such as OpInfo(commutes=True).")
    if name in BUILT_IN:
        raise OptionError(f"register_op: the meaning of {name} is built in. Register only opaque ops.")
    Pickled.of(info, "register_op")  # Refuse it now, if it can't reach the worker.
    add_op(name, info)


@overload
def register_pass(name: str) -> Callable[[_Rule], _Rule]: ...
@overload
def register_pass(name: str, rule: _Rule) -> _Rule: ...
def register_pass(name: str, rule: Any = None) -> Any:
    """Make a function of a `Module`, or an `Endomorphism`, available by name in `passes=` and `-p`.

    Without a rule, this is a decorator. The function is called until it changes nothing.
    """
    if not isinstance(name, str):
        raise OptionError('register_pass: the name comes first, as in @register_pass("my-pass").')
    if rule is None:
        return lambda decorated: register_pass(name, decorated)
    if isinstance(rule, Endomorphism):
        _require_known_ops(rule)
        add_pass(name, lambda rewriter: _run_endomorphism(rule, rewriter))
    elif callable(rule):
        add_pass(name, lambda rewriter: _run_function(rule, rewriter))
    else:
        raise OptionError(
            f"register_pass: {rule!r} is no pass. Give a function of the module, or an Endomorphism."
        )
    return rule


def _run_function(function: Callable[[Module], object], rewriter: Rewriter) -> None:
    with _guarded(rewriter) as session:
        module, steps = Module(session), None
        while steps != rewriter.steps:
            steps = rewriter.steps
            session.check()
            session.forget()
            function(module)


def _run_endomorphism(rule: Endomorphism, rewriter: Rewriter) -> None:
    with _guarded(rewriter) as session:
        changes: dict[str, Any] = {
            field.name: _with_handles(value, session)
            for field in fields(rule)
            if callable(value := getattr(rule, field.name)) and value is not field.default
        }
        rule = replace(
            rule, **changes, name=rewriter.pass_name if rule.name == Endomorphism.name else rule.name
        )
        while apply_rule(Guards(rule, rewriter)):
            session.check()
            session.forget()
        explain_near_misses(Guards(rule, rewriter))


def _with_handles(test: Callable[..., object], session: Session) -> Callable[..., object]:
    """A user's test of ops, as a function of the real ones."""

    def ask(*arguments: Any) -> object:
        answer = test(*(each if isinstance(each, int) else wrap_op(session, each) for each in arguments))
        if isinstance(answer, Refusal) and answer.blocker is not None:
            return replace(answer, blocker=unwrap_op(answer.blocker, session))
        return answer

    return ask


def _require_known_ops(rule: Endomorphism) -> None:
    """A misspelt pattern would match nothing, without a word."""
    operations = {info.algebra for info in BUILT_IN.values() if info.algebra}
    for pattern in (rule.f, rule.g):
        for name in () if callable(pattern) else [pattern] if isinstance(pattern, str) else pattern:
            if "." not in name and name not in operations:
                raise OptionError(
                    f"register_pass: {name!r} names no op. Give a whole name, such as 'arith.negf', or one "
                    f"of {', '.join(sorted(operations))}."
                )


@contextmanager
def _guarded(rewriter: Rewriter) -> Iterator[Session]:
    session, steps = Session(rewriter), rewriter.steps
    try:
        yield session
    except StepLimitReached:
        raise
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, Misuse) else f"{type(error).__name__}: {error}"
        raise DedupError(f"The pass {rewriter.pass_name!r} failed{_place(error)}\n{cause}") from error
    finally:
        session.is_open = False
    try:
        if rewriter.steps > steps:  # The passes that follow rely on a valid module.
            rewriter.module.verify()
    except ir_of(rewriter.module).MLIRError as error:
        raise DedupError(
            f"The pass {rewriter.pass_name!r} left the module invalid: {first_complaint(error)}."
        ) from None


def _place(error: BaseException) -> str:
    """The last line of the user's own code that ran."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not Path(frame.filename).is_relative_to(_OUR_CODE)]
    if not theirs:
        return "."
    frame = [each for each in theirs if each.filename == theirs[0].filename][-1]  # Not a library's.
    return f" on line {frame.lineno}, in {frame.name}:" + (f"\n  {frame.line}" if frame.line else "")
