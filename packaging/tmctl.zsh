#compdef tmctl
# Completion of tmctl for zsh. tmctl names the candidates; where it has none, files are offered.

local -a candidates=(${(f)"$($words[1] --complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
if (($#candidates)); then compadd -a candidates; else _files; fi
