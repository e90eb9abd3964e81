a: from-a-file
c: "1"
