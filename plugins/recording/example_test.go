package recording_test

import (
	"fmt"
	"log"
	"time"

	"github.com/wasmlane/wasmlane/plugins/recording"
	"github.com/wasmlane/wasmlane/sdk"
	"github.com/wasmlane/wasmlane/sdk/situation"
)

func ExampleRead() {
	// A file comes from `wasmlane plugin record` as a rule. This one is made up.
	in := situation.Local(situation.TCP("lo"), situation.SHM())
	writer := recording.NewWriter("store-1", time.Now(), recording.MaxSize)
	writer.Add(&recording.Decision{
		Time: time.Now(), By: "default",
		Question: recording.Question{Select: &in},
		Answer:   recording.Answer{Plan: sdk.BestPlan("the fastest lanes", in.Lanes)},
	})

	file, err := recording.Read(writer.Finish())
	if err != nil {
		log.Fatal(err)
	}
	if file.Damage != "" {
		log.Print("it ends early: ", file.Damage)
	}
	for decision := range file.Decisions() {
		if decision.Select != nil {
			fmt.Println(file.Node, "chose", decision.Answer.Plan.Ordered, "of", len(decision.Select.Lanes), "lanes")
		}
	}
	// Output: store-1 chose shm of 2 lanes
}
