"""Where in a hook a function runs: `host.hooks.before_model.add(f, BeforeModel.LIMITS)`.

Lower runs first, and in an `around_*` hook, further out. Functions at one stage run in the order they were
added. Any integer works as a stage, and the default, 0, suits a function that does not care.
"""

__all__ = [
    "AroundFileChange",
    "AroundModel",
    "AroundTool",
    "BeforeModel",
    "Close",
    "Gate",
    "Intercept",
    "Launcher",
    "OnModelError",
    "Prefix",
    "Rewrite",
    "SessionStart",
    "Start",
    "Stop",
    "UserInput",
]


class UserInput:
    PROVIDER = -200  # Make sure that there is a model to talk to.
    WORKTREE = -150  # Settle the folder, which the later stages read.
    ENVIRONMENT = -100  # Notes that go before the prompt, so that the user's words come last.
    USER_HOOKS = -50  # These see the prompt as it was typed.
    ATTACHMENTS = 0
    CHANGED_FILES = 50  # After the attachments, which show a file as it is now.


class Prefix:
    """Also the order of the system prompt's sections."""

    PROFILE = -200  # Choose the profile, which later stages may read.
    BASE_PROMPT = -100
    SECTIONS = 0
    MEMORY = 5
    INSTRUCTIONS = 10  # The last section, since a later instruction wins.
    SHORTEN = 100  # Cut the finished draft down for a small model.
    CUSTOM = 150  # What this run was given stays whole for a small model too.
    HIDE_DENIED = 200


class BeforeModel:
    MODEL = -40  # Choose the model, whose limits the later stages read.
    LOOP_GUARD = -30
    LIMITS = -20  # Stop the turn before anything is spent on this step.
    CHECKS = -15  # Before compaction, which must count their output.
    COMPACTION = -10
    WORKTREE = -5
    NOTES = 0  # After compaction, which may have dropped the earlier ones.
    ATTACHMENTS = 10
    MEASURE = 100  # The request is complete.
    FINAL_LIMITS = 200  # A compaction may have used up the budget.


class AroundModel:
    REUSE = -20  # Answer with a reply that a recovery already got.
    GUIDE = -10  # May turn one step into several requests.
    REPAIR_CALLS = 10  # Mends the reply to each of them.
    SAMPLING = 20  # Has the last word on each request's temperature.


class OnModelError:
    CAPABILITIES = -10  # The model lacks something, and the history is not at fault.
    DIAGNOSE = -5  # Find out by trial which part of the history a server refuses.
    HISTORY = 0


class Rewrite:
    REPAIR_NAMES = -30
    UNWRAP = -20  # Replace a call that only names another call.
    USER_HOOKS = 0  # These see the call that will run.
    PREPARE = 10  # Fill in what the call's paths depend on.


class Gate:
    """For `gate` and `effect_gate`. The strictest verdict wins at any stage."""

    CONFINE = -100  # Reject a bad path before the rules describe it.
    PREPARE = -10  # Fill in what the rules read from the context.
    RULES = 0
    SANDBOX = 10  # Reads the verdict of the rules.
    SHELL = 15  # Takes back what was allowed for a command's words, where the shell gives them another sense.
    UNCONFINED = 18  # What the deny rules must stop only where no sandbox does.
    JOURNAL = 20  # Leaves out the commands that the rules found harmless.


class AroundTool:
    REPLACE = -40  # Run another call in its place, which passes every stage itself.
    AUDIT = -35
    LIMIT_RESULT = -30  # Around the rest, so that it also limits what the others add.
    USER_HOOKS = -10
    ANNOTATE = 0
    CHECKS = 5
    JOURNAL = 10  # Innermost, so that a hook's changes are not taken for the tool's.


class AroundFileChange:
    """For the workspace's `around_file_change` and `around_change`."""

    AUDIT = -40
    JOURNAL = 10


class Launcher:
    ENVIRONMENT = -10  # Add variables, which the sandbox may then hide.
    USER_HOOKS = -5  # Their variables win over those of the start-up files.
    SANDBOX = 0
    PRELUDE = 10  # Depends on where the command runs.


class Stop:
    CONTINUE = -10  # Ask for the rest of a reply that was cut off.
    USER_HOOKS = 0
    VERIFY = 100  # After the user's hooks, which may still change files.
    CLEAN_UP = 1000  # After every hook that may make the agent go on.
    SUMMARY = 1100  # Nothing more will change.


class Intercept:
    WORKTREE = -20
    SHELL_ESCAPE = -10


class SessionStart:
    WORKTREE = -10  # Settle the folder, which the others read.


class Start:
    COMMANDS = -10  # Register commands, once every built-in name is taken.
    CONNECT = 50  # May wait for servers.


class Close:
    COMMANDS = -1000  # Stop the shell commands that still run.
    SERVERS = -100
    JOURNAL = 50  # After the commands, whose last changes it records.
    LOG = 100
    PROVIDERS = 1000
