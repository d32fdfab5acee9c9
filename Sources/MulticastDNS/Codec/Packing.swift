/// Spreads questions and records over packets. Each inner array of records is a set that stays together.
enum Packing {
    /// Additional sets that do not fit follow as answers in the next packet, which spares a query for them.
    static func response(answers: [[Record]], additionals: [[Record]] = []) -> [[UInt8]] {
        var packets: [[UInt8]] = []
        var writer = MessageWriter(isResponse: true)
        for (index, records) in (answers + additionals).enumerated() where !records.isEmpty {
            let isFirst = writer.count(of: .answer) == 0
            let section: MessageWriter.Section = isFirst || index < answers.count ? .answer : .additional
            if writer.add(records, to: section, evenIfTooLarge: isFirst) { continue }
            packets.append(writer.bytes)
            writer = MessageWriter(isResponse: true)
            _ = writer.add(records, to: .answer, evenIfTooLarge: true)
        }
        return writer.count(of: .answer) == 0 ? packets : packets + [writer.bytes]
    }

    /// The single packet that an ordinary resolver expects (RFC 6762, 6.7).
    static func legacyResponse(
        id: UInt16, questions: [Question], answers: [[Record]], additionals: [[Record]]
    ) -> [UInt8] {
        func shortLived(_ records: [Record]) -> [Record] {
            records.map { $0.withoutFlush(ttl: min($0.ttl, Timing.legacyTTL)) }
        }
        var writer = MessageWriter(id: id, isResponse: true, isLegacy: true)
        for question in questions { _ = writer.add(question) }
        for records in answers {
            let fits = writer.add(shortLived(records), to: .answer, evenIfTooLarge: writer.count(of: .answer) == 0)
            if !fits { writer.isTruncated = true }
        }
        for records in additionals { _ = writer.add(shortLived(records), to: .additional) }
        return writer.bytes
    }

    static func queries(_ questions: [Question], id: UInt16 = 0, atMost limit: Int = .max) -> [[UInt8]] {
        var packets: [[UInt8]] = []
        var writer = MessageWriter(id: id, isResponse: false)
        for question in questions {
            if writer.count(of: .question) < limit, writer.add(question) { continue }
            packets.append(writer.bytes)
            writer = MessageWriter(id: id, isResponse: false)
            _ = writer.add(question)
        }
        return questions.isEmpty ? [] : packets + [writer.bytes]
    }

    /// Every packet but the last has the TC bit (RFC 6762, 7.2).
    static func query(_ question: Question, knownAnswers: [Record]) -> [[UInt8]] {
        var packets: [[UInt8]] = []
        var writer = MessageWriter(isResponse: false)
        _ = writer.add(question)
        for record in knownAnswers {
            if writer.add([record], to: .answer) { continue }
            writer.isTruncated = true
            packets.append(writer.bytes)
            writer = MessageWriter(isResponse: false)
            _ = writer.add([record], to: .answer)
        }
        return packets + [writer.bytes]
    }
}
