// swift-tools-version: 6.3
import PackageDescription

let settings: [SwiftSetting] = [
    .enableUpcomingFeature("NonisolatedNonsendingByDefault"),
    .enableUpcomingFeature("ExistentialAny"),
]

// Each message would pay for many run-time checks of exclusive access. Debug builds, and so the tests, keep them.
let fastSettings = settings + [.unsafeFlags(["-enforce-exclusivity=unchecked"], .when(configuration: .release))]

#if os(Linux)
    let isLinux = true
#else
    let isLinux = false
#endif

// What is Linux's alone has a twin on POSIX and libuv. EARSHOT_PORTABLE=1 builds the twins on Linux too, to test them.
let unusedTwins = [isLinux && Context.environment["EARSHOT_PORTABLE"] != "1" ? "Portable" : "Linux"]

let pageFiles = [
    "base.css", "chat.css", "controls.css", "guest.css", "overlay.css", "owner.css", "guest.html", "index.html",
    "api.js", "composer.js", "controls.js", "devices.js", "dialog.js", "doctor.js", "dom.js", "entry.js",
    "feedback.js", "format.js", "guest.js", "guestlink.js", "heading.js", "icons.js", "links.js", "owner.js",
    "pairing.js",
    "linkify.js", "localsend.js", "outbox.js", "places.js", "selection.js", "picking.js", "prompts.js", "search.js",
    "settings.js",
    "timeline.js", "types.js", "uploads.js", "icon.svg",
]

let package = Package(
    name: "Earshot",
    platforms: [.macOS(.v26)],
    products: [
        .library(name: "Earshot", targets: ["Earshot"]),
        .library(name: "EarshotGroups", targets: ["EarshotGroups"]),
        .library(name: "EarshotGuests", targets: ["EarshotGuests"]),
        .library(name: "EarshotTesting", targets: ["EarshotTesting"]),
        .executable(name: "earshot", targets: ["EarshotCLI"]),
    ],
    targets: [
        .executableTarget(
            name: "EarshotCLI",
            dependencies: [
                "EarshotWeb", "EarshotApp", "EarshotGuests", "Earshot", "CEarshotEdit", "EarshotLocalSend",
                "EarshotLocking",
            ] + (isLinux ? ["EarshotBluetooth", "EarshotDesktop"] : []),
            exclude: [isLinux ? "Darwin" : "Linux"],
            packageAccess: false, swiftSettings: settings),
        .target(
            name: "EarshotWeb",
            dependencies: [
                "EarshotApp", "EarshotGuests", "EarshotHTTP", "Earshot", "CEarshotArchive", "EarshotLocking",
            ],
            resources: pageFiles.map { .embedInCode("Page/\($0)") }, packageAccess: false, swiftSettings: settings),
        .target(
            name: "EarshotApp", dependencies: ["EarshotLocalSend", "Earshot", "CEarshotSQLite"], packageAccess: false,
            swiftSettings: settings),
        .target(
            name: "EarshotLocalSend",
            dependencies: ["EarshotHTTP", "Earshot", "CEarshotCurl", "CEarshotOpenSSL", "EarshotLocking"],
            packageAccess: false, swiftSettings: settings),
        .target(
            name: "EarshotGuests",
            dependencies: ["EarshotHTTP", "EarshotGroups", "Earshot", "CEarshotQREncode", "EarshotLocking"],
            resources: [.embedInCode("Script/earshot.js"), .embedInCode("Script/earshot.d.ts")], packageAccess: false,
            swiftSettings: settings),
        .target(
            name: "EarshotHTTP",
            dependencies: ["Earshot", "CEarshotMicroHTTPD", "CEarshotGnuTLS", "CEarshotOpenSSL", "EarshotLocking"],
            packageAccess: false, swiftSettings: settings),
        .target(
            name: "EarshotGroups", dependencies: ["Earshot", "EarshotLocking"], packageAccess: false,
            swiftSettings: settings),
        .target(
            name: "EarshotTesting", dependencies: ["Earshot", "EarshotMulticast", "EarshotPlatform", "EarshotLocking"],
            swiftSettings: settings),
        .target(
            name: "Earshot",
            dependencies: [
                "EarshotFiles", "EarshotPOSIX", "EarshotSystem", "EarshotPlatform", "EarshotProtocol", "EarshotLocking",
            ],
            swiftSettings: fastSettings),
        .target(
            name: "EarshotFiles",
            dependencies: [
                "EarshotSystem", "EarshotPlatform", "EarshotProtocol", "EarshotLocking", "EarshotFoundation",
            ],
            swiftSettings: fastSettings),
        .target(
            name: "EarshotPOSIX",
            dependencies: [
                "EarshotMulticast", "EarshotSystem", "EarshotPlatform", "CEarshotOpenSSL", "CEarshotUV",
                "EarshotLocking",
            ],
            exclude: unusedTwins,
            swiftSettings: fastSettings),
        .target(name: "EarshotMulticast", dependencies: ["EarshotPlatform", "MulticastDNS"], swiftSettings: settings),
        .target(
            name: "EarshotSystem", dependencies: ["EarshotPlatform", "CEarshotUV", "EarshotLocking"],
            exclude: unusedTwins,
            swiftSettings: fastSettings),
        .target(name: "EarshotPlatform", swiftSettings: settings),
        .target(name: "EarshotProtocol", swiftSettings: fastSettings),
        .target(name: "MulticastDNS", swiftSettings: settings),
        .target(name: "EarshotLocking", dependencies: ["EarshotLibC"], swiftSettings: settings),
        .target(name: "EarshotFoundation", swiftSettings: settings),
        .target(name: "EarshotLibC", dependencies: ["CEarshotLibC"], swiftSettings: settings),
        .systemLibrary(name: "CEarshotLibC"),
        .systemLibrary(
            name: "CEarshotOpenSSL", pkgConfig: "openssl",
            providers: [.apt(["libssl-dev"]), .yum(["openssl-devel"]), .brew(["openssl@3"])]),
        .systemLibrary(
            name: "CEarshotUV", pkgConfig: "libuv",
            providers: [.apt(["libuv1-dev"]), .yum(["libuv-devel"]), .brew(["libuv"])]),
        .systemLibrary(
            name: "CEarshotSQLite", pkgConfig: "sqlite3", providers: [.apt(["libsqlite3-dev"]), .yum(["sqlite-devel"])]),
        .systemLibrary(
            name: "CEarshotMicroHTTPD", pkgConfig: "libmicrohttpd",
            providers: [.apt(["libmicrohttpd-dev"]), .yum(["libmicrohttpd-devel"]), .brew(["libmicrohttpd"])]),
        .systemLibrary(
            name: "CEarshotGnuTLS", pkgConfig: "gnutls",
            providers: [.apt(["libgnutls28-dev"]), .yum(["gnutls-devel"]), .brew(["gnutls"])]),
        // These two are loaded at run time, so they have no flags for the linker. macOS has libarchive, but not its header.
        .systemLibrary(
            name: "CEarshotArchive", pkgConfig: isLinux ? nil : "libarchive", providers: [.brew(["libarchive"])]),
        .systemLibrary(name: "CEarshotCurl"),
        .systemLibrary(
            name: "CEarshotQREncode", pkgConfig: "libqrencode",
            providers: [.apt(["libqrencode-dev"]), .yum(["qrencode-devel"]), .brew(["qrencode"])]),
        .systemLibrary(
            name: "CEarshotEdit", pkgConfig: "libedit", providers: [.apt(["libedit-dev"]), .yum(["libedit-devel"])]),

        .testTarget(name: "MulticastDNSTests", dependencies: ["MulticastDNS"]),
        .testTarget(
            name: "EarshotProtocolTests",
            dependencies: ["EarshotProtocol", "EarshotPOSIX", "EarshotLocking", "EarshotFoundation"],
            exclude: ["Fixtures"]),
        .testTarget(
            name: "EarshotTests",
            dependencies: ["Earshot", "EarshotFiles", "EarshotTesting", "EarshotProtocol", "EarshotLocking"],
            exclude: ["Fixtures"]),
        .testTarget(
            name: "EarshotGroupsTests", dependencies: ["EarshotGroups", "Earshot", "EarshotTesting", "EarshotLocking"]),
        .testTarget(
            name: "EarshotGuestsTests", dependencies: ["EarshotGuests", "EarshotHTTP", "Earshot"], exclude: ["Fixtures"]
        ),
        .testTarget(
            name: "EarshotLocalSendTests", dependencies: ["EarshotLocalSend", "EarshotHTTP", "Earshot"],
            exclude: ["Fixtures"]),
        .testTarget(name: "EarshotHTTPTests", dependencies: ["EarshotHTTP", "Earshot"]),
        .testTarget(
            name: "EarshotAppTests", dependencies: ["EarshotApp", "Earshot", "EarshotTesting"], exclude: ["Fixtures"]),
        .testTarget(
            name: "EarshotCLITests", dependencies: ["EarshotCLI", "EarshotApp", "Earshot"], exclude: ["Fixtures"]),
    ]
)

#if os(Linux)
    package.products.append(.library(name: "EarshotBluetooth", targets: ["EarshotBluetooth"]))
    package.targets += [
        .target(
            name: "EarshotBluetooth",
            dependencies: [
                "Earshot", "EarshotBus", "EarshotPOSIX", "EarshotSystem", "EarshotPlatform", "CEarshotSystemd",
                "EarshotLocking",
            ],
            swiftSettings: settings),
        .target(name: "EarshotDesktop", dependencies: ["EarshotBus", "CEarshotSystemd"], swiftSettings: settings),
        .target(
            name: "EarshotBus", dependencies: ["EarshotPOSIX", "EarshotSystem", "CEarshotSystemd", "EarshotLocking"],
            swiftSettings: settings),
        .systemLibrary(
            name: "CEarshotSystemd", pkgConfig: "libsystemd",
            providers: [.apt(["libsystemd-dev"]), .yum(["systemd-devel"])]),
        .testTarget(
            name: "EarshotBluetoothTests", dependencies: ["EarshotBluetooth", "EarshotBus", "EarshotPlatform"]),
    ]

    // The fuzz targets are tests, except for scripts/fuzz, which links them with libFuzzer.
    let fuzzed: [Target.Dependency] = [
        "Earshot", "EarshotApp", "EarshotBluetooth", "EarshotPOSIX", "EarshotPlatform", "EarshotProtocol",
        "EarshotHTTP",
        "EarshotGroups", "EarshotGuests", "EarshotBus", "EarshotLocalSend", "EarshotFiles", "EarshotLocking",
        "EarshotSystem",
        "MulticastDNS",
    ]
    package.targets.append(
        Context.environment["EARSHOT_FUZZING"] == nil
            ? .testTarget(name: "EarshotFuzzTests", dependencies: fuzzed, exclude: ["Finds"])
            : .executableTarget(
                name: "EarshotFuzzer", dependencies: fuzzed, path: "Tests/EarshotFuzzTests",
                exclude: ["Finds", "PropertyTests.swift"]))

    // Where Apple's module of this name exists, ours must not stand in its way.
    package.products.append(.library(name: "MultipeerConnectivity", targets: ["MultipeerConnectivity"]))
    // Apart, since a module called os changes what `canImport(os)` means for all of an app's dependencies.
    package.products.append(.library(name: "EarshotOSLog", targets: ["os", "OSLog"]))
    package.targets += [
        .target(name: "os", dependencies: ["COSHeaders", "Earshot"], packageAccess: false, swiftSettings: settings),
        .target(name: "OSLog", dependencies: ["os"]),
        .target(name: "COSHeaders"),
        .target(name: "MultipeerConnectivity", dependencies: ["Earshot", "CMultipeerHeaders", "EarshotLocking"]),
        .target(name: "CMultipeerHeaders"),
        .testTarget(name: "MultipeerConnectivityTests", dependencies: ["MultipeerConnectivity"], exclude: ["Fixtures"]),
    ]
#endif
