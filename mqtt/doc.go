// Package mqtt keeps a connection to one broker, for ever, in a way that lets
// its user count every message once and lose no publication.
//
// A [Link] is driven like this:
//
//	for range wake {
//		events, mark := link.Take()
//		for _, e := range events {
//			if e.Kind == mqtt.Message && ledger.Admit(e.Receipt) {
//				// Process the message, and journal it with its receipt.
//			}
//		}
//		// Later, and at once if link.Crowded(): sync the journal, and then
//		link.Ack(mark)
//	}
//
// Paho's two clients, one for MQTT 3.1.1 and one for MQTT 5, connect, subscribe
// and publish behind the client interface. Beneath either lies a wire, which
// frames packets and takes out the incoming messages: the clients would hold
// each one whole in memory, whatever its size, and pass it through several
// goroutines. The wire also does the keep-alive, as only it sees all traffic.
// Everything else is written once, above them.
package mqtt
