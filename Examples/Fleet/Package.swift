// swift-tools-version: 6.2
import PackageDescription

let earshot: [Target.Dependency] = [
    .product(name: "Earshot", package: "Earshot"), .product(name: "EarshotGroups", package: "Earshot"),
]

let package = Package(
    name: "Fleet",
    platforms: [.macOS(.v26)],
    dependencies: [.package(name: "Earshot", path: "../..")],
    targets: [
        .executableTarget(name: "Fleet", dependencies: earshot),
        .testTarget(
            name: "FleetTests", dependencies: earshot + ["Fleet", .product(name: "EarshotTesting", package: "Earshot")]),
    ]
)
