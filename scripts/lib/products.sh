# shellcheck shell=bash
# shellcheck disable=SC2034 # Used by the scripts that source this file.
library_products=(Earshot EarshotTesting EarshotBluetooth MultipeerConnectivity)
# The API baseline lacks these.
unreleased_products=(EarshotGroups EarshotGuests)
