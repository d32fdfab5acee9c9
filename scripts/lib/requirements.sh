# shellcheck shell=bash
# Sourced by the scripts: installs the packages that they need.
# Nothing here reads standard input or writes to standard output, which belong to the caller.

build_packages=(
  pkg-config libssl-dev libuv1-dev
  libarchive-dev libcurl4-openssl-dev libedit-dev libmicrohttpd-dev libqrencode-dev libsqlite3-dev libsystemd-dev
)

# The same on macOS, which has libedit and SQLite.
brew_packages=(pkgconf openssl@3 libuv curl libarchive libmicrohttpd qrencode)

# These packages start a service, which would open this machine to its real networks. The tests
# and the benchmark start their own, so each is masked while it is installed, and then disabled.
# It is a function because the bash of macOS has no associative arrays.
services_of() {
  case $1 in
    avahi-daemon) echo avahi-daemon.service avahi-daemon.socket ;;
    iperf3 | rsync) echo "$1.service" ;;
    openssh-server) echo ssh.service ssh.socket ;;
  esac
}

is_macos() {
  [[ $(uname) == Darwin ]]
}

say() {
  printf '%s\n' "$*" >&2
}

fail() {
  say "error: $*"
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# On a minimal system there is no systemd, until these very packages bring it.
if_systemd() {
  if (($# > 1)) && command -v systemctl >/dev/null; then as_root systemctl --quiet "$@"; fi
}

# Says what is missing for a build on macOS, and installs nothing.
require_brew_packages() {
  command -v brew >/dev/null ||
    fail "on macOS, install Homebrew, and then run: brew install ${brew_packages[*]}"
  local package missing=""
  for package in "${brew_packages[@]}"; do
    brew list --versions "$package" </dev/null >/dev/null || missing+=" $package"
  done
  [[ -z $missing ]] || fail "run: brew install$missing"
  # Homebrew keeps this one out of the usual places.
  PKG_CONFIG_PATH=$(brew --prefix libarchive)/lib/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  export PKG_CONFIG_PATH
}

require_build_packages() {
  if is_macos; then require_brew_packages; else require_packages "${build_packages[@]}"; fi
}

# Installs those of the named Debian packages that are missing.
require_packages() {
  ! is_macos || fail "this needs Linux. On macOS there are scripts/run and scripts/test."
  if ! command -v dpkg-query >/dev/null; then
    say "This needs your system's equivalents of these Debian packages: $*"
    return
  fi
  local package missing=() services=() status=0
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]] || continue
    missing+=("$package")
    read -ra services <<<"${services[*]} $(services_of "$package")"
  done
  ((${#missing[@]} > 0)) || return 0

  say "Installing missing system packages with apt-get: ${missing[*]}"
  {
    as_root apt-get -qq update || say "Some package lists were not updated; trying with those at hand."
    if_systemd mask "${services[@]}"
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get -qq -y --no-install-recommends install "${missing[@]}" || status=$?
    if_systemd unmask "${services[@]}"
    ((status == 0)) || fail "as root, run: apt-get install ${missing[*]}"
    if_systemd disable "${services[@]}"
  } </dev/null >&2
}

# Two other implementations of LocalSend's protocol. The second does not name what it needs.
require_localsend_peers() {
  require_packages python3-venv openssl
  require_venv "$1/.build/localsend-peers" localsendd==0.1.1 localsend-cli==0.1.1 requests==2.32.5 cryptography==45.0.7
}

# Takes a folder and pinned PyPI packages.
require_venv() {
  # A venv holds absolute paths, so one that was moved must be made again.
  local venv=$1 packages=("${@:2}") wanted="$PWD ${*:2}"
  [[ $(cat "$venv/installed" 2>/dev/null) != "$wanted" ]] || return 0
  say "Installing into $venv: ${packages[*]}"
  /usr/bin/python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet "${packages[@]}" </dev/null >&2
  echo "$wanted" >"$venv/installed"
}

# Takes a folder and pinned packages of conda-forge.
require_conda() {
  local prefix=$1 packages=("${@:2}") wanted="$*"
  [[ $(cat "$prefix/installed" 2>/dev/null) != "$wanted" ]] || return 0
  command -v micromamba >/dev/null || fail "install micromamba, which fetches these from conda-forge: ${packages[*]}"
  say "Installing into $prefix: ${packages[*]}"
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" </dev/null >&2
  echo "$wanted" >"$prefix/installed"
}
