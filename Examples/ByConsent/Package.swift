// swift-tools-version: 6.2
import PackageDescription

let package = Package(
    name: "ByConsent",
    dependencies: [.package(name: "Earshot", path: "../..")],
    targets: [
        .executableTarget(
            name: "ByConsent",
            dependencies: [
                .product(name: "MultipeerConnectivity", package: "Earshot", condition: .when(platforms: [.linux]))
            ])
    ],
    swiftLanguageModes: [.v6]
)
