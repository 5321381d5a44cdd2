package group

const scriptVariable = "GROUP_TEST_SCRIPT"

func play(string) int { return 0 }
