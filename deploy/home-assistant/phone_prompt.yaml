blueprint:
  name: askwhen phone prompt
  description: >-
    Shows askwhen's queries on a phone, with a button for each answer, and sends the tapped answer back.
    The prompt disappears when the query is cancelled or answered elsewhere.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    phone:
      name: Phone
      selector:
        device:
          filter:
            integration: mobile_app
    responder:
      name: Responder
      description: The responder in askwhen's config whose queries go to this phone.
      default: resident
      selector:
        text:
    prefix:
      name: Topic prefix
      default: askwhen
      selector:
        text:

mode: queued
max: 50

trigger_variables:
  prefix: !input prefix

variables:
  prefix: !input prefix
  responder: !input responder

triggers:
  - id: query
    trigger: mqtt
    topic: "{{ prefix }}/query/+/+"
    qos: 1
  - id: closed
    trigger: mqtt
    topic: "{{ prefix }}/cancel/+/+"
    qos: 1
  - id: closed
    trigger: mqtt
    topic: "{{ prefix }}/outcome/+/+"
    qos: 1
  - id: tap
    trigger: event
    event_type: mobile_app_notification_action

actions:
  - choose:
      - conditions: "{{ trigger.id == 'query' and trigger.payload_json.responder == responder | string }}"
        sequence:
          - domain: mobile_app
            type: notify
            device_id: !input phone
            title: "{{ trigger.payload_json.entity }}: {{ trigger.payload_json.query }}"
            message: >-
              How is it at {{ as_timestamp(trigger.payload_json.about) | timestamp_custom('%H:%M') }}?
            data:
              tag: "askwhen|{{ trigger.payload_json.id }}"
              # Android takes the prompt down by itself after this many seconds.
              timeout: "{{ [(as_timestamp(trigger.payload_json.expires) - as_timestamp(now())) | int, 1] | max }}"
              # Android shows three buttons, so where the answers are states the likeliest come first.
              # Only the action string comes back from every phone, so the id rides inside it.
              actions: >-
                {%- set query = trigger.payload_json -%}
                {%- set likeliest = query.belief | dictsort(by='value', reverse=true) | map('first')
                      | select('in', query.answers) | list -%}
                {%- set answers = likeliest if query.answers | length > 3 and likeliest else query.answers -%}
                {%- set made = namespace(buttons=[]) -%}
                {%- for answer in answers -%}
                  {%- set action = ['askwhen', prefix, responder, query.id, answer] | join('|') -%}
                  {%- set made.buttons = made.buttons + [{'action': action, 'title': answer}] -%}
                {%- endfor -%}
                {%- set decline = ['askwhen', prefix, responder, query.id, ''] | join('|') -%}
                {{ made.buttons + [{'action': decline, 'title': "Can't say"}] }}

      - conditions: "{{ trigger.id == 'closed' }}"
        sequence:
          - domain: mobile_app
            type: notify
            device_id: !input phone
            message: clear_notification
            data:
              tag: "askwhen|{{ trigger.payload_json.id }}"

      - conditions: >-
          {{ trigger.id == 'tap'
             and trigger.event.data.action.startswith(['askwhen', prefix, responder, ''] | join('|')) }}
        sequence:
          - action: mqtt.publish
            data:
              topic: "{{ prefix }}/answer/{{ responder }}"
              qos: 1
              payload: >-
                {%- set id, answer = trigger.event.data.action.split('|', 4)[3:] -%}
                {{ ({'id': id, 'answer': answer} if answer else {'id': id, 'declined': true}) | tojson }}
