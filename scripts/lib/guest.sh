# shellcheck shell=bash
# Sourced by scripts/test-radios: builds a small Debian for QEMU, of this machine's release.
# Packages are unpacked into a folder, so this machine's own kernel and boot are not touched.

guest=$PWD/.build/radios
guest_packages=(
  bluez bluez-test-tools dbus dnsmasq-base iproute2 iw kmod network-manager nftables
  libpam-systemd python3-pytest wpasupplicant
)

# Runs a build step, unless it has run with the same ingredients.
cached() {
  local step=$1 ingredients
  ingredients=$({ declare -f "$step" && echo "${*:2}"; } | sha256sum)
  [[ $(cat "$guest/$step.done" 2>/dev/null) != "$ingredients" ]] || return 0
  rm -f "$guest/$step.done"
  "$step"
  echo "$ingredients" >"$guest/$step.done"
}

make_root() {
  local release mirror
  # shellcheck source=/dev/null
  release=$(source /etc/os-release && echo "$VERSION_CODENAME")
  # shellcheck disable=SC2016 # These are apt's variables.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" "Origin: Debian" | sed -n 1p)
  [[ -n $mirror ]] || fail "apt knows no Debian mirror for '$release'. Run: apt-get update"
  say "Building the guest's root from $mirror, which takes a few minutes, once."
  as_root rm -rf --one-file-system "$guest/root"
  # In a mount namespace, so that an interrupted run leaves nothing mounted.
  as_root unshare --mount debootstrap --variant=minbase \
    --include="$(IFS=, && echo "${guest_packages[*]}")" "$release" "$guest/root" "$mirror" \
    >"$guest/root.log" 2>&1 || fail "debootstrap failed: see $guest/root.log"
  # QEMU reads it as the user who runs the tests.
  as_root chmod -R a+rX "$guest/root"
}

make_kernel() (
  local package
  package=$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" { print $2; exit }')
  say "Unpacking $package for the guest."
  rm -rf "$guest/kernel"
  mkdir -p "$guest/kernel"
  cd "$guest/kernel" || exit
  apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package" busybox-static
  for archive in *.deb; do dpkg-deb --extract "$archive" . && rm "$archive"; done
  # Newer packages keep everything under /usr.
  [[ -d lib/modules ]] || ln -s usr/lib lib
  [[ -f bin/busybox ]] || ln -s usr/bin bin
  echo "${package#linux-image-}" >version
  depmod --basedir . "$(cat version)"
)

# Holds only what it takes to mount the shared folders.
make_initrd() (
  local module
  rm -rf "$guest/initrd"
  mkdir -p "$guest/initrd/modules"
  install -m 755 Tests/Radios/guest/init "$guest/initrd/init"
  cd "$guest/initrd" || exit
  cp ../kernel/bin/busybox .
  modprobe --dirname ../kernel --set-version "$(cat ../kernel/version)" --show-depends --all \
    virtio_pci 9pnet_virtio 9p overlay | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
    while read -r module; do
      cp "$module" modules/
      basename "$module"
    done >module-order
  find . | cpio --quiet --create --format=newc >../initrd.cpio
)

build_guest() {
  mkdir -p "$guest"
  cached make_root "${guest_packages[@]}" "$(cat /etc/debian_version)"
  cached make_kernel
  make_initrd
}
