"""Games that Gymnasium makes. They run on the CPU, whatever device the learner is on."""
