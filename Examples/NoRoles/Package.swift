// swift-tools-version: 6.2
import PackageDescription

let package = Package(
    name: "NoRoles",
    dependencies: [.package(name: "Earshot", path: "../..")],
    targets: [
        .executableTarget(
            name: "NoRoles",
            dependencies: [
                .product(name: "MultipeerConnectivity", package: "Earshot", condition: .when(platforms: [.linux]))
            ])
    ],
    swiftLanguageModes: [.v5]
)
