"""Commands that could wreck the machine. This catches accidents; the sandbox is the boundary."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from weebill.rules.shell.folders import WorkingFolders
from weebill.rules.shell.parser import MAX_WRAP_DEPTH, TooComplex, parse
from weebill.rules.shell.syntax import CommandPart, Script, Word
from weebill.rules.shell.wrappers import SHELLS, shell_source

_SYSTEM = re.compile(
    r"/(bin|boot|dev|etc|home|lib|lib32|lib64|media|mnt|opt|proc|root|run|sbin|snap|srv|sys|tmp|usr|var|nix"
    r"|applications|library|system|users|volumes|private(/etc|/var)?|(home|users)/[^/]+|(mnt/|cygdrive/)?[a-z]"
    r"|usr/(local|(local/)?(s?bin|lib|lib64|share|include))|var/(lib|log))?",
    re.IGNORECASE,
)
_VITAL_FILE = re.compile(r"/etc/(passwd|shadow|group|sudoers|fstab)|/boot/.+|/proc/sysrq-trigger")
_DISK = re.compile(
    r"/dev/((sd|hd|vd|xvd)[a-z]|nvme\d|mmcblk|r?disk|md\d|dm-|loop\d|mapper/|root$|k?mem$|port$)|\\+\.\\+physicaldrive",
    re.IGNORECASE,
)
_WINDOWS_VITAL = re.compile(
    r"([a-z]:|%systemdrive%|\$env:systemdrive)(\\+(windows(\\+system32)?"
    r"|users(\\+[^\\]+)?|program ?files.*|programdata))?"
    r"|%(userprofile|systemroot|windir)%|\$env:(userprofile|systemroot|windir)|~|\$home",
    re.IGNORECASE,
)
_DOWNLOADERS = ("curl", "wget", "fetch", "iwr", "irm", "invoke-webrequest", "invoke-restmethod")
_INTERPRETER = re.compile(r"python[\d.]*|perl|ruby|node|php|fish|pwsh|powershell")
_PRINTING_OPTIONS = ("--help", "--version", "-l", "--list", "--print", "print", "--dump", "/?")

_PROGRAMS_BY_DANGER = {
    "runs commands as another user": "sudo sudoedit su doas pkexec run0 runas gsudo",
    "shuts down or restarts the machine": "shutdown reboot halt poweroff telinit "
    "stop-computer restart-computer",
    "formats or erases a disk": "mkfs mke2fs mkswap mkdosfs mkntfs newfs wipefs blkdiscard format-volume "
    "clear-disk initialize-disk",
    "changes a disk's partitions": "fdisk sfdisk cfdisk gdisk sgdisk parted diskpart remove-partition "
    "lvremove vgremove pvremove",
    "kills every process": "killall5",
}
_REASONS = {
    program: reason for reason, programs in _PROGRAMS_BY_DANGER.items() for program in programs.split()
}
# A pattern for the start of a program's arguments, in lower case.
_WITH_ARGUMENTS = {
    "init": (r"[06]$", "shuts down or restarts the machine"),
    "systemctl": (
        r"(-\S+ )*(poweroff|reboot|halt|kexec|emergency|rescue)\b",
        "shuts down or restarts the machine",
    ),
    "launchctl": (r"reboot\b", "shuts down or restarts the machine"),
    "kill": (r"(\S+ )+-1$|(-\S+ (\w+ )?)?1$", "kills every process"),
    "diskutil": (r"(erase|zero|secureerase|partition|reformat)", "formats or erases a disk"),
    "cryptsetup": (r"(-\S+ )*(luksformat|lukserase|erase)\b", "formats or erases a disk"),
    "zpool": (r"destroy\b", "formats or erases a disk"),
    "format": (r"[a-z]:", "formats or erases a disk"),
    "cipher": (r"/w", "formats or erases a disk"),
    "crontab": (r"(\S+ )*-r\b", "deletes every scheduled job"),
    "vssadmin": (r"delete\b", "deletes the system's backups"),
    "bcdedit": (r"/(delete|set)", "changes how the machine boots"),
    "reg": (r"delete (hklm|hkey_local_machine)", "deletes system settings"),
    "start-process": (r".*-verb runas", "runs commands as another user"),
}


def danger(script: Script, folders: list[WorkingFolders]) -> str | None:
    """What the command would do, if it is one of the guarded forms."""
    for part, cwd in zip(script.parts, folders, strict=False):
        if (
            reason := _danger_by_name(part)
            or _danger_by_target(part, cwd)
            or _danger_on_windows(part)
            or _runs_download(part)
        ):
            return reason
        piped = [word.text for one in (part.piped_from, part) if one for word in one.words[:1]]
        if part.function and piped == [part.function] * 2:
            return "is a fork bomb"
    for redirect in script.redirects:
        if redirect.writes and (reason := _overwrites(redirect.target.text)):
            return reason
    return None


def _danger_by_name(part: CommandPart) -> str | None:
    program = re.sub(r"^(mkfs|newfs)[._].*|\.com$", r"\1", part.program)
    arguments = part.arguments
    if reason := _REASONS.get(program):
        only_prints = arguments in (["--help"], ["--version"]) or (
            "partitions" in reason and any(a in _PRINTING_OPTIONS for a in (arguments[:1] + arguments[-1:]))
        )
        return None if only_prints else reason
    pattern, reason = _WITH_ARGUMENTS.get(program, ("", None))
    return reason if pattern and re.match(pattern, " ".join(arguments).lower()) else None


def _overwrites(path: str) -> str | None:
    path = os.path.normpath(path) if path.startswith("/") else path
    if _DISK.match(path):
        return f"overwrites the device {path}"
    return f"overwrites the system file {path}" if _VITAL_FILE.fullmatch(path) else None


def _danger_by_target(part: CommandPart, cwd: WorkingFolders) -> str | None:
    program, words = part.program, part.words[1:]
    operands = [word for word in words if not word.text.startswith("-")]
    recursive = any(re.match(r"-[a-zA-Z]*[rR]|--rec", word.text) for word in words)
    written: list[str] = []
    if program == "dd":
        written = [word.text[3:] for word in words if word.text.startswith("of=")]
        if any(re.search(r"physicaldrive", word.raw, re.I) for word in words if word.text.startswith("of=")):
            return "overwrites a device"
    elif program in ("tee", "shred", "truncate", "rm", "mv"):
        written = [word.text for word in operands]
    elif program == "cp":
        written = [word.text for word in operands[-1:]]
    if reason := next(filter(None, map(_overwrites, written)), None):
        return reason.replace("overwrites", "removes") if program == "rm" else reason
    if program == "rm":
        verb, targets = "deletes", [word for word in operands if recursive or word.text.endswith("/*")]
    elif program == "mv" and not any(re.match(r"-t|--target", word.text) for word in words):
        verb, targets = "moves", operands[:-1]
    elif program in ("chmod", "chown", "chgrp") and recursive:
        verb, targets = "changes the permissions of everything in", operands[1:]
    elif program == "rsync" and any(word.text.startswith("--del") for word in words):
        verb, targets = "deletes files all over", operands[-1:]
    elif program == "find" and ("-delete" in part.arguments or re.search(r"-exec(dir)? rm ", part.text)):
        # With a test of the name it is a clean-up, unless it starts at the top.
        narrow = re.search(r" -(i?name|i?path|i?regex|empty|[acm](time|min)|user)\b", part.text)
        starts = words[: next((n for n, word in enumerate(words) if re.match(r"-[a-z]", word.text)), 0)]
        verb, targets = "deletes files all over", [word for word in starts if not narrow or word.text == "/"]
    else:
        return None
    homes, above_home = {cwd.home, Path(os.path.realpath(cwd.home))}, set(cwd.home.parents)
    for path in (path for word in targets for path in _named_or_emptied(word, cwd)):
        if (folder := Path(path)) in homes:
            return f"{verb} the home folder"
        if folder in above_home or _SYSTEM.fullmatch(path):
            return f"{verb} the root folder" if path == "/" else f"{verb} the system folder {path}"
    return None


def _named_or_emptied(word: Word, cwd: WorkingFolders) -> Iterator[str]:
    """The paths that the word may name, or may empty with a `*`."""
    text = cwd.expand_home(word)
    if word.dynamic:
        text = re.sub(r"^(\$HOME\b|\$\{HOME(:\?[^}]*)?\})", lambda _: str(cwd.home), text)
        text = re.sub(r"^~(\w+)", r"/home/\1", re.sub(r"^(\$PWD\b|\$\{PWD\}|\$\(pwd\))", ".", text))
    braces = re.fullmatch(r"([^{$]*)\{([^{}]*,[^{}]*)\}(.*)", text) if word.dynamic else None
    for form in [braces[1] + item + braces[3] for item in braces[2].split(",")] if braces else [text]:
        if word.glob:
            form = re.sub(r"(^|/)(\.?\*++/?)+$", r"\1.", form)
        if not form or "\0" in form or (word.dynamic and re.search(r"[$`]", form)):
            continue
        for folder in cwd.possible:
            named = folder / form
            yield (path := re.sub(r"^//", "/", os.path.normpath(named)))
            if form.endswith(("/", "/.")) or not os.path.islink(path):  # Removing a link harms nothing.
                yield os.path.realpath(named)


def _danger_on_windows(part: CommandPart, depth: int = 0) -> str | None:
    if part.program in ("cmd", "powershell", "pwsh"):
        start = next(
            (n for n, a in enumerate(part.arguments) if re.fullmatch(r"[-/]+(c|k|command)", a, re.I)), None
        )
        if start is not None:
            code = " ".join(word.raw.strip("'\"") for word in part.words[start + 2 :])
            if depth >= MAX_WRAP_DEPTH:
                raise TooComplex(f"it wraps commands more than {MAX_WRAP_DEPTH} deep")
            reasons = (
                _danger_by_name(inner) or _danger_on_windows(inner, depth + 1) or _runs_download(inner)
                for inner in parse(code).parts
            )
            return next(filter(None, reasons), None)
    deletes = part.program in ("rd", "rmdir", "del", "erase", "remove-item", "ri", "rm")
    if deletes and any(re.match(r"(/\w)*/s\b|-\w*r", argument, re.I) for argument in part.arguments):
        for word in part.words[1:]:
            target = re.sub(r"(?<!\\)\\+(\*(\.\*)?)?$", "", word.raw.strip("'\"").replace("/", "\\"))
            if _WINDOWS_VITAL.fullmatch(target) and (part.program != "rm" or ":" in target):
                return f"deletes {target}"
    return None


def _runs_download(part: CommandPart) -> str | None:
    reason = "runs downloaded code that nobody has read"
    if part.program in ("iex", "invoke-expression") and re.search(
        r"(?i)\b(iwr|irm|invoke-|downloadstring)", part.as_written[4:]
    ):
        return reason
    if part.program in _DOWNLOADERS and (consumer := part.output_used_by):
        if consumer.program in SHELLS:
            source = shell_source(consumer)
        else:
            source = consumer.words[1] if len(consumer.words) > 1 else None
        runs = consumer.program in (*SHELLS, "eval", "source", ".", "iex") or _INTERPRETER.fullmatch(
            consumer.program
        )
        if runs and (source is None or re.match(r"[$<]\(|`|-[ce]$", source.text)):
            return reason
    if _runs_stdin(part):
        upstream = part.piped_from
        while upstream:
            if any(
                CommandPart([word]).program in _DOWNLOADERS
                for word in upstream.words[: 4 if upstream.is_wrapper else 1]
            ):
                return reason
            upstream = upstream.piped_from
    return None


def _runs_stdin(part: CommandPart) -> bool:
    if part.program in SHELLS:
        return shell_source(part) is None
    if _INTERPRETER.fullmatch(part.program):
        return part.arguments[:1] in ([], ["-"])
    return part.program in ("iex", "invoke-expression")
