"""The bus on Apache Kafka: kafka-python produces and manages topics, and Faust agents consume."""
