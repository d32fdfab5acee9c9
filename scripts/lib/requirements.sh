# shellcheck shell=bash
# Sourced by the scripts: checks for Swift and installs missing system packages.
# Nothing here reads standard input or writes to standard output, which belong to the caller.

# shellcheck disable=SC2034 # Used by the scripts that source this file.
build_packages=(
  pkg-config libssl-dev libuv1-dev
  libedit-dev libmicrohttpd-dev libqrencode-dev libsqlite3-dev libsystemd-dev
)

say() {
  printf '%s\n' "$*" >&2
}

fail() {
  say "error: $*"
  exit 1
}

has_program() {
  # Debian leaves the sbin folders out of an ordinary user's PATH.
  PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null
}

# Looks for what a Debian package provides, so that a copy from any other source counts too.
is_provided() {
  case $1 in
    libssl-dev) pkg-config --atleast-version=3 openssl ;;
    libuv1-dev) pkg-config --exists libuv ;;
    libedit-dev | libmicrohttpd-dev | libqrencode-dev | libsystemd-dev) pkg-config --exists "${1%-dev}" ;;
    libsqlite3-dev) pkg-config --exists sqlite3 ;;
    libzmq3-dev) pkg-config --exists libzmq ;;
    openssh-client) has_program scp ;;
    chromium-driver) has_program chromedriver ;;
    avahi-utils) has_program avahi-browse ;;
    node-typescript) has_program tsc ;;
    zbar-tools) has_program zbarimg ;;
    binutils) has_program strip ;;
    dpkg-dev) has_program dpkg-shlibdeps ;;
    dbus) has_program dbus-daemon ;;
    iproute2) has_program ip && has_program tc ;;
    nftables) has_program nft ;;
    qemu-system-x86) has_program qemu-system-x86_64 ;;
    util-linux) has_program unshare && has_program setpriv ;;
    python3-pytest-xdist) /usr/bin/python3 -c 'import xdist' ;;
    python3-venv) /usr/bin/python3 -c 'import ensurepip' ;;
    python3-*) /usr/bin/python3 -c "import ${1#python3-}" ;;
    *) has_program "$1" ;;
  esac 2>/dev/null
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_install() {
  as_root apt-get -qq update || say "Some package lists were not updated; trying with those at hand."
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y --no-install-recommends install "$@"
}

# Avahi's package enables and starts a daemon, which would announce this machine on its real
# networks. The tests start their own, so the units are masked meanwhile and disabled afterwards.
apt_install_leaving_avahi_off() {
  local units=(avahi-daemon.service avahi-daemon.socket) status=0
  if has_program systemctl; then as_root systemctl --quiet mask "${units[@]}" || return; fi
  apt_install "$@" || status=$?
  # Asked again: on a minimal system, these very packages bring systemd.
  has_program systemctl || return "$status"
  as_root systemctl --quiet unmask "${units[@]}" || return
  if has_program avahi-daemon; then
    as_root systemctl --quiet disable "${units[@]}" || return
  fi
  return "$status"
}

# Installs those of the named Debian packages that are missing.
require_packages() {
  local package missing=() install=apt_install
  for package in "$@"; do
    is_provided "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  has_program apt-get ||
    fail "install your system's equivalents of these Debian packages, then try again: ${missing[*]}"
  ((EUID == 0)) || has_program sudo ||
    fail "packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]}"
  if [[ " ${missing[*]} " == *" avahi-daemon "* ]]; then
    install=apt_install_leaving_avahi_off
  fi

  say "Installing missing system packages with apt-get: ${missing[*]}"
  "$install" "${missing[@]}" </dev/null >&2 || fail "could not install: ${missing[*]}"
}

# For a package that would enable and start a service. The benchmark starts its own, on a
# namespace host, so the units are masked meanwhile and disabled afterwards.
require_leaving_off() {
  local program=$1 package=$2 units=("${@:3}") status=0
  ! has_program "$program" || return 0
  if ! has_program apt-get || ! has_program systemctl; then
    fail "install $package, whose service need not run, then try again."
  fi
  say "Installing $package with apt-get, and leaving its service off."
  as_root systemctl --quiet mask "${units[@]}"
  apt_install "$package" </dev/null >&2 || status=$?
  as_root systemctl --quiet unmask "${units[@]}"
  ((status == 0)) || fail "could not install $package"
  as_root systemctl --quiet disable "${units[@]}"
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

require_swift() {
  local advice="Earshot needs Swift 6.3 or later: see https://www.swift.org/install/linux/" version
  command -v swift >/dev/null || fail "swift is not on the PATH. $advice"
  version=$(swift --version 2>&1 </dev/null) || true
  [[ $version =~ Swift\ version\ ([0-9]+)\.([0-9]+) ]] ||
    fail "'swift --version' gave no Swift version. $advice"$'\n'"$version"
  local major=${BASH_REMATCH[1]} minor=${BASH_REMATCH[2]}
  ((major > 6 || (major == 6 && minor >= 3))) || fail "this is Swift $major.$minor. $advice"
}
