# Commands and keys come from --help; values complete as file names.
_libreyolo() {
  local line=${COMP_LINE:0:COMP_POINT} words
  local typed=${line##* }
  [[ $typed == *=* ]] && return
  if ((COMP_CWORD == 1)); then
    words=$(libreyolo --help | awk '/^  [a-z]/ {print $1}')
  else
    words=$(libreyolo "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE '^  (--[a-z0-9_]+|[a-z0-9_]+=)')
  fi
  COMPREPLY=($(compgen -W "$words" -- "$typed"))
  [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace 2>/dev/null
  return 0
}
complete -o default -F _libreyolo libreyolo
