// SPDX-License-Identifier: GPL-3.0-or-later
// The OpenTelemetry Collector's OTLP receiver, which prints each request for profiles as JSON.
// Usage: collector TOKEN SETTINGS, where SETTINGS is the receiver's protocols.http as JSON.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"slices"

	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func printProfiles(ctx context.Context, profiles pprofile.Profiles) error {
	if !slices.Contains(client.FromContext(ctx).Metadata.Get("Authorization"), "Bearer "+os.Args[1]) {
		return status.Error(codes.Unauthenticated, "wrong token")
	}
	line, err := (&pprofile.JSONMarshaler{}).MarshalProfiles(profiles)
	if err != nil {
		return err
	}
	// Batching does this. It fails on an index that is out of its table, and takes quadratic time.
	if profiles.SampleCount() < 3000 {
		if err := profiles.MergeTo(pprofile.NewProfiles()); err != nil {
			return status.Error(codes.InvalidArgument, err.Error())
		}
	}
	_, err = os.Stdout.Write(append(line, '\n'))
	return err
}

func main() {
	var http map[string]any

	must(json.Unmarshal([]byte(os.Args[2]), &http))
	http["include_metadata"] = true
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	must(confmap.NewFromStringMap(map[string]any{"protocols": map[string]any{"http": http}}).Unmarshal(config))

	next, err := xconsumer.NewProfiles(printProfiles)
	must(err)
	settings := receiver.Settings{
		ID:                component.NewID(factory.Type()),
		TelemetrySettings: componenttest.NewNopTelemetrySettings(),
	}
	server, err := factory.CreateProfiles(context.Background(), settings, config, next)
	must(err)
	must(server.Start(context.Background(), componenttest.NewNopHost()))
	select {}
}
