# Sourced: `need COMMAND PACKAGE...` installs Debian's packages unless the command is there.
need() {
  command -v "$1" > /dev/null && return
  local as_root=
  [ "$(id -u)" = 0 ] || as_root=sudo
  $as_root apt-get update --quiet
  $as_root apt-get install --quiet --yes --no-install-recommends "${@:2}"
}
