// swift-tools-version: 6.2
import PackageDescription

let package = Package(
    name: "Gems",
    platforms: [.macOS(.v26)],
    dependencies: [.package(name: "Earshot", path: "../..")],
    targets: [
        .executableTarget(
            name: "Gems",
            dependencies: [
                .product(name: "Earshot", package: "Earshot"), .product(name: "EarshotGroups", package: "Earshot"),
            ]),
        .testTarget(
            name: "GemsTests",
            dependencies: [
                "Gems", .product(name: "Earshot", package: "Earshot"),
                .product(name: "EarshotTesting", package: "Earshot"),
            ]),
    ]
)
