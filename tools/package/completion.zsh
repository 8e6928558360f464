#compdef libreyolo
if compset -P 1 '*='; then
  _files
elif ((CURRENT == 2)); then
  compadd -- $(libreyolo --help | awk '/^  [a-z]/ {print $1}')
else
  compadd -S '' -- $(libreyolo $words[2] --help 2>/dev/null | grep -oE '^  (--[a-z0-9_]+|[a-z0-9_]+=)')
fi
