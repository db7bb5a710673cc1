description: A hostname may begin with a wildcard. Having none is written "*".
functions:
  covers(pattern, hostname): ${{ pattern == hostname || pattern startsWith "*" && hostname endsWith pattern[1:] }}
