"""The script for bash. It needs no bash-completion package, and nothing newer than the 3.2 of macOS."""

from shlex import quote

from weebill.cli.completion.grammar import Option, Syntax, Value, all_options

TEMPLATE = r"""# Completion for weebill. Made by `weebill completion bash`.

# Sets `options`, `verbs` and `files` for a subcommand, or for none.
_weebill_syntax() {
  case $1 in
@SYNTAX@
  *) return 1 ;;
  esac
}

# Sets `choices` and `paths` for "SUBCOMMAND FLAG". It fails if the flag takes no value.
_weebill_value() {
  case $1 in
@VALUES@
  *) return 1 ;;
  esac
}

_weebill() {
  local current=$2 subcommand= flag= count=0 literal= options verbs files choices paths word index
  _weebill_syntax ''
  for ((index = 1; index < COMP_CWORD; index++)); do
    word=${COMP_WORDS[index]}
    if [[ $word == [=:] ]]; then  # Bash splits words here, as in --mode=plan and --model ollama:qwen.
      flag=${flag:-unknown}
    elif [[ $flag && $word != -* ]]; then
      flag=
    elif [[ $word == -- ]]; then
      literal=1 options= verbs= files=files flag=
    elif [[ $word == -* && ! $literal ]]; then
      _weebill_value "$subcommand $word" && flag=$word || flag=
      [[ $subcommand || ( $word != -p && $word != --print ) ]] || count=1
    elif [[ ! $subcommand && ! $literal && $count == 0 ]] && _weebill_syntax "$word"; then
      subcommand=$word
    else
      count=$((count + 1))
    fi
  done
  if [[ $flag && $current != -* ]]; then
    _weebill_value "$subcommand $flag" || choices= paths=
  elif [[ $current == -* ]]; then
    choices=$options paths=
  elif [[ $verbs && $count == 0 ]]; then
    choices=$verbs paths=
  else
    choices= paths=$files
  fi
  COMPREPLY=()
  for word in $choices; do
    [[ $word != "$current"* ]] || COMPREPLY+=("$word")
  done
  # Readline's own completion of paths quotes them properly. Bash 3.2 has no compopt, and always uses it.
  case $paths in
  files) compopt -o default 2>/dev/null ;;
  folders) compopt -o dirnames 2>/dev/null ;;
  esac
  return 0
}

if ((BASH_VERSINFO[0] < 4)); then
  complete -o default -F _weebill weebill
else
  complete -F _weebill weebill
fi"""


def script(main: list[Option], subcommands: dict[str, Syntax]) -> str:
    everything = {"": Syntax(options=main, verbs=tuple(subcommands), takes_files=True), **subcommands}
    cases = [_syntax_case(name, syntax, main) for name, syntax in everything.items()]
    patterns: dict[Value, list[str]] = {}
    # The program's own flags come last, since they match after any subcommand.
    for name, syntax in reversed(everything.items()):
        for option in syntax.options:
            if option.value:
                spelled = [
                    quote(f"{name} {flag}") if name else "*" + quote(f" {flag}") for flag in option.names
                ]
                patterns.setdefault(option.value, []).extend(spelled)
    values = [
        f"  {' | '.join(spelled)})\n    choices={quote(' '.join(value.choices))} paths={value.paths} ;;"
        for value, spelled in patterns.items()
    ]
    return TEMPLATE.replace("@SYNTAX@", "\n".join(cases)).replace("@VALUES@", "\n".join(values))


def _syntax_case(name: str, syntax: Syntax, main: list[Option]) -> str:
    flags = " ".join(flag for option in all_options(syntax, main) for flag in option.names)
    files = "files" if syntax.takes_files else ""
    return f"  {quote(name)}) verbs={quote(' '.join(syntax.verbs))} files={files} options={quote(flags)} ;;"
