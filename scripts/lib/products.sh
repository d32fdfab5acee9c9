# shellcheck shell=bash
# shellcheck disable=SC2034 # Used by the scripts that source this file.
library_products=(Earshot EarshotGroups EarshotGuests EarshotTesting EarshotBluetooth MultipeerConnectivity)

# For every debug build of the scripts, so that none undoes another's. SwiftPM cannot build
# tests without an index, but that need not cover the system's modules. CI has no use for debug information.
debug_options=(-Xswiftc -warnings-as-errors -Xswiftc -index-ignore-system-modules)
[[ -z ${CI-} ]] || debug_options+=(-debug-info-format none)

# Builds the command as it is shipped, with Swift's libraries inside. Takes a checkout, and a folder of its own to build in.
build_shipped() {
  swift build --package-path "$1" --scratch-path "$2" -c release --product earshot \
    --static-swift-stdlib --disable-local-rpath -debug-info-format none \
    -Xlinker -z -Xlinker relro -Xlinker -z -Xlinker now </dev/null >&2
}
