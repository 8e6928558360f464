complete -c libreyolo -n __fish_use_subcommand -f -a "(libreyolo --help | awk '/^  [a-z]/ {print \$1}')"
complete -c libreyolo -n 'not __fish_use_subcommand' -a "(libreyolo (commandline -opc)[2] --help 2>/dev/null | string match -rg '^  (--[a-z0-9_]+|[a-z0-9_]+=)')"
