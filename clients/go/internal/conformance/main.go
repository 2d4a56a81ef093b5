// The Go client's driver for the suite in clients/conformance, whose README has the protocol.
package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"fahao.io/fahao"
	"fahao.io/fahao/fahaotest"
)

func main() {
	var client *fahao.Client
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var ids string
		var err error
		switch words := strings.Split(input.Text(), "\t"); words[0] {
		case "open":
			client = open(words[1], words[2], words[3], words[4], words[5])
		case "double":
			client = fahaotest.NewClient(fahaotest.Config{ShardBits: map[string]int{words[1]: must(strconv.Atoi(words[2]))}})
		case "drop":
			client.DropHeld()
		case "close":
			err = client.Close()
		case "assign", "find", "void":
			ids, err = enter(client, words)
		default:
			ids, err = draw(client, words[0], words[1], words[2], words[3], words[4])
		}
		var refusal *fahao.Error
		if errors.As(err, &refusal) {
			fmt.Printf("error\t%s\t%s\n", refusal.Code, refusal.Detail)
		} else {
			fmt.Printf("ok\t%s\n", must(ids, err))
		}
	}
}

func open(servers, token, caFile, timeoutMs, step string) *fahao.Client {
	config := fahao.Config{
		Servers: strings.Split(servers, ","),
		Token:   token,
		Timeout: must(time.ParseDuration(timeoutMs + "ms")),
		Step:    must(strconv.Atoi(step)),
	}
	if caFile != "" {
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		config.TLS.RootCAs.AppendCertsFromPEM(must(os.ReadFile(caFile)))
	}
	return must(fahao.New(config))
}

func keyed(key string) []fahao.Option {
	if key == "" {
		return nil
	}
	return []fahao.Option{fahao.Key(key)}
}

func enter(client *fahao.Client, words []string) (_ string, err error) {
	call, name, ref, key, reason, date, label := words[0], words[1], words[2], words[3], words[4], words[5], words[6]
	ctx, entry, isFound := context.Background(), fahao.Entry{}, true
	switch call {
	case "assign":
		options := append(keyed(key), fahao.Label(label))
		if date != "" {
			// In UTC this moment is on the day before.
			options = append(options, fahao.Date(must(time.ParseInLocation(time.DateOnly, date, time.FixedZone("", 8*3600)))))
		}
		entry, err = client.Assign(ctx, name, ref, options...)
	case "find":
		entry, isFound, err = client.Find(ctx, name, ref, keyed(key)...)
	default:
		entry, err = client.Void(ctx, name, ref, reason, keyed(key)...)
	}
	if !isFound {
		return "", err
	}
	day := entry.Date.Format(time.DateOnly)
	if entry.Date.IsZero() {
		day = ""
	}
	return fmt.Sprintf("%s\t%d\t%s\t%s\t%d\t%s", entry.ID, entry.Number, entry.State, day, entry.Time.Unix(), entry.Reason), err
}

func draw(client *fahao.Client, call, name, count, key, shard string) (string, error) {
	options := keyed(key)
	if shard != "" {
		options = append(options, fahao.Shard(must(strconv.ParseInt(shard, 10, 64))))
	}
	switch ctx := context.Background(); call {
	case "id":
		id, err := client.NextID(ctx, name, options...)
		return fmt.Sprint(id), err
	case "ids":
		ids, err := client.NextIDs(ctx, name, must(strconv.Atoi(count)), options...)
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(ids), "[]"), " ", "\t"), err
	default:
		return client.NextString(ctx, name, options...)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
