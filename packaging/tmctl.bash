# shellcheck shell=bash
# Completion of tmctl for bash. tmctl names the candidates; where it has none, files are offered.

_tmctl() {
  mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _tmctl tmctl
