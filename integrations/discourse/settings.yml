threadlift_url:
  default: ""
  description: "Threadlift's public address, such as https://threadlift.example."
heading:
  default: "Discussions for you"
size:
  default: 5
  min: 1
  max: 20
  description: "How many topics to show."
